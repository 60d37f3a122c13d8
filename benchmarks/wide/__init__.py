"""Wide tables: `python -m benchmarks.wide`."""
