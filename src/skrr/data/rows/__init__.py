"""Sources of rows. Solvers touch many rows in one way only: they sum a function of a block."""
