import sys

from skrr.cli.main import main

sys.exit(main())
