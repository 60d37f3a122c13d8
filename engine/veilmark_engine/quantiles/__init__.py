"""Private quantiles, drawn together by the exponential mechanism.

The privacy argument is in three files: `ranks` (the weight before a point), `scores` (how far one unit moves a score)
and `joint` (the steps and their shares of the budget). `sampling` draws from the law that they define. Every other
module sees only the spec and noisy output, except `sampled`, a separate method that is not ε-DP.
"""
