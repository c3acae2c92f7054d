"""The methods as scikit-learn estimators, one module a family."""
