"""The default search space for text."""
