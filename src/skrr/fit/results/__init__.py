"""Write what a search found as a model, with its errors and intervals."""
