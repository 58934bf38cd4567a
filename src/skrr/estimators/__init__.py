"""scikit-learn estimators: validate, call a solver, keep the model."""
