"""Files to columns, and answers to files."""
