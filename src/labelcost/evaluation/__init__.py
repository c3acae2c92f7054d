"""Metrics, the bill, statistics and splits."""
