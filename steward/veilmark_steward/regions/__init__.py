"""`veilmark regions`: reading public places, and grouping them into a named map of regions."""
