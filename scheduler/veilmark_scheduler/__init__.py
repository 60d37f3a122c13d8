"""Plans, charges, dispatches and reconciles runs. It never reads a row."""
