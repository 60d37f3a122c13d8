"""What the scheduler and the workers share: the spec, the ledger, run records and objects."""
