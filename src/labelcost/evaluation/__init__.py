"""Metrics, assessments, statistics and splits."""
