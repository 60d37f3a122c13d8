"""The wage decomposition, beside within-py."""
