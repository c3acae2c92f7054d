"""Metrics, the cost report, and comparisons of methods."""
