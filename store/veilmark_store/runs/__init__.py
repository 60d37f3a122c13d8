"""What the store knows of each run. A run's state is derived from create-only records, never updated in place."""
