"""Everything that reads rows or renders results."""
