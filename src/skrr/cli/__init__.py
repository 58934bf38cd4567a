"""The `skrr` command."""
