"""Feature selection by kernel class separability. Start at `select.py`."""
