"""What a steward does around a run, with one folder for each job."""
