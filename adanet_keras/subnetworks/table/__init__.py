"""The default search space for tables."""
