"""Starting a run from this process, and following it to its end."""
