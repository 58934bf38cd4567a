"""From a user's table to a fit, without scikit-learn: for the estimators and the command."""
