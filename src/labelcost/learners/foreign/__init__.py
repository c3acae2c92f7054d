"""A scikit-learn estimator in the built-in learner's place."""
