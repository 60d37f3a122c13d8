"""One module per kind of statistic, between its spec and its mechanism.

Each has `draw(statistic, histograms, budget) -> Tables`, which takes one histogram per region. A unit weighs at most
`statistic.max_weight` over all regions together, and its loss in a region is at most in proportion to its weight
there, so `budget` is spent once however many regions there are. The sampled box plot is the exception, which is
one reason why its guarantee is weaker. No histogram, even an empty one, may make a draw fail.
"""

import pyarrow as pa

# DP output by table: "" is the statistic's main table, and any other name is published as STATISTIC.NAME.
# Each table begins with a `region` column that holds positions in the list of histograms.
Tables = dict[str, pa.Table]
