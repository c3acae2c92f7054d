"""Data sets × methods × costs × splits, resumably, on local processes or a Dask cluster."""

from labelcost.evaluation.comparison.runner import compare

__all__ = ["compare"]
