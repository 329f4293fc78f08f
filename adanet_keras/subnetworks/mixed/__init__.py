"""The default search space for tensors, and for columns of several kinds together."""
