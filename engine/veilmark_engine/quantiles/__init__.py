"""Private quantiles: a public grid, a public prior on it, and the mechanisms that draw from them."""
