"""The search for a small model. Start at `shrinking.py`."""
