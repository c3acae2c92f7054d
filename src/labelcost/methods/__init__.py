"""The methods, one folder a family: its estimator, its training and its fitted model."""
