"""The teacher, from which the small one learns. Start at `plans.py`, then `model.py`."""
