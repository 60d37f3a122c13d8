"""Quantiles for small regions, with a prior from the region's parent and from its own past.

Nothing here sees confidential data. `guess` turns published figures into a guess, `candidates` scatters rows of points
about it, the joint mechanism selects one, and `estimates` says how far off the result may be.
"""
