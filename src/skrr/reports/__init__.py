"""Plots of a fitted estimator, for a notebook or a page."""
