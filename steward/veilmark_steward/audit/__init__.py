"""A check of the claimed ε on the real prepare and privatize code, with generated data.

See docs/explanation/audit.md.

Nothing here is reached by a run, and the planted faults exist nowhere else.
"""
