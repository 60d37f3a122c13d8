"""`veilmark audit`: which trials to run, the two attacks, and the telling of both."""
