"""Prepare a table for a search: ranges, finite columns, standard targets, merged repeats."""
