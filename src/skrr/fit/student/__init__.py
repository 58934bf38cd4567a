"""The student: the small model, its training, and the search for its size."""
