"""The mathematics, on arrays and without I/O."""
