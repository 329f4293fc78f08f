"""The default search space for images."""
