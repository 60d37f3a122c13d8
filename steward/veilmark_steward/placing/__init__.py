"""Placing a reader's own figures, for the command line and for Python."""
