"""Plain functions on arrays that do the fitting."""
