"""Weighted binary, multi-class and regression problems on one X: built in, or through a scikit-learn estimator."""
