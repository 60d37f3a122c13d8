"""Generated data for `veilmark demo`. No real person or firm is in it."""
