"""The filter trees of Li and Lin (ICML 2014)."""
