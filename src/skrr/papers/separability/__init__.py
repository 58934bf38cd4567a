"""The 2008 paper: its criterion in `scatter.py`, and selection by it from `select.py` on."""
