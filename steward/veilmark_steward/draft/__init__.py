"""`veilmark init`: drafting a spec for a dataset."""
