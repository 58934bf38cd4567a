"""Back ends that write the formula as C, and follow what that C computes on probe rows."""
