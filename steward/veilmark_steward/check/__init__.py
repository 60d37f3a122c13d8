"""`veilmark check`: reading the input as a run would, for the steward alone."""
