"""Measurements of cost and speed. Run each module with `python -m benchmarks.NAME`."""
