"""Data sets × methods × costs × splits, resumably, on local processes or a Dask cluster."""
