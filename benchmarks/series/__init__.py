"""How well the trend follows the plain figure."""
