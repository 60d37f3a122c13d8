"""What `make docs` runs to make the manual's pictures and the tutorials' output."""
