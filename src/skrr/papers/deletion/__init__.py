"""The 2006 paper's algorithms. Start at `order.py`, then `published.py`."""
