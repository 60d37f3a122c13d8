"""Sums, means and ratios: bounding a unit by its amounts, the noisy parts of each figure, and its interval."""
