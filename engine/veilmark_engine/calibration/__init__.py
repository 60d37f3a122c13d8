"""The first round of a run: a cap and bounds that the data choose, and an estimate of what the cap changes.

Each statistic spends a small share of its budget on noisy counts of units by size. Everything that follows from those
counts is post-processing, so a poor estimate can cost accuracy but never privacy.
"""
