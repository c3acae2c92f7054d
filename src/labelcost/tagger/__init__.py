"""Table in, label names out: features, an estimator and label names together."""
