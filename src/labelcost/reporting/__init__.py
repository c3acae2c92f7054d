"""HTML pages, plots and printed tables."""
