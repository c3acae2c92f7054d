"""ML-kNN."""
