"""The fitted model: a frozen record of arrays that predicts with NumPy alone."""
