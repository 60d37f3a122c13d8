"""A dataset's files, known by their names and versions. Nothing here reads a row."""
