"""What there is to say about a model: plots, a page, a summary, and its Sobol indices."""
