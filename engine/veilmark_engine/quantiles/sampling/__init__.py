"""Exact draws from prior × exp(−rate × score), on a grid that may have billions of cells.

Both samplers work by rejection. They cut the grid into a few hundred bins, bound the density from above by one that is
constant on the bins, propose points from that bound, and accept with the ratio of the density to the bound. The bins
follow the data, but they change only the running time: what is accepted has the same law whatever they are.

`spaced` is fast where the points lie far apart in rank. `ordered` is slower, and works however they crowd together.
"""
