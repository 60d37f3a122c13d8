"""Flows, private classes, histories and protected employers. Run as `python -m benchmarks.mobility`."""
