"""From job-years to new jobs and their deciles.

Each function here that takes rows treats a worker by that worker's rows alone, down to the rounding. The worker can
be the unit of privacy only because of that. Codes must therefore follow the order of the names they stand for, and
never the order of appearance, which other workers' rows would change.
"""

from collections.abc import Sequence

import numpy as np

from veilmark_engine.akm.arrays import Codes, Mask, means, run_starts, sums
from veilmark_engine.weights import Floats

NOT_EMPLOYED = -1
# Many match effects are zero by construction. Unrounded, the solver's last digits would choose their deciles.
DECIMALS = 6


def dominant_jobs(
    worker: Codes,
    year: Codes,
    employer: Codes,
    hours: Floats | None,
    pay: Floats,
    others: Sequence[Codes | Floats] = (),
) -> Codes:
    """One row per worker and year, in that order: most hours, then most pay, then the first employer by name.

    Rows with the same employer add up to one job, which its largest row stands for. A missing amount is zero.
    Of equally large rows, the first by the `others` columns is taken, with NaN last, so the rows' order never decides.
    """
    slot = worker.astype(np.int64) * (int(year.max()) + 1) + year
    order = np.argsort(slot, kind="stable")
    first = run_starts(slot[order])
    contested = ~(first & np.append(first[1:], True))
    rows, chosen = order[contested], order[first]
    if len(rows):
        amounts = [np.nan_to_num(amount[rows], posinf=0, neginf=0) for amount in (pay, hours) if amount is not None]
        chosen[contested[first]] = rows[
            _largest_jobs(slot[rows], employer[rows], amounts, [each[rows] for each in others])
        ]
    return chosen


def _largest_jobs(slot: Codes, employer: Codes, amounts: list[Floats], others: list[Codes | Floats]) -> Codes:
    order = np.lexsort((*reversed(others), *(-amount for amount in amounts), employer, slot))
    first = run_starts(slot[order], employer[order])
    job, largest_row = np.cumsum(first) - 1, order[first]
    ranked = largest_row[np.lexsort((*(-sums(job, amount[order]) for amount in amounts), slot[largest_row]))]
    return ranked[run_starts(slot[ranked])]


def new_jobs(worker: Codes, year: Codes, employer: Codes) -> tuple[Codes, Codes]:
    """The rows that start a job, and the employer of the year before or NOT_EMPLOYED, among sorted dominant jobs.

    Years are numbered from 0 without gaps. No job starts in year 0, since what came before it is unknown.
    """
    follows = ~run_starts(worker) & (year == np.roll(year, 1) + 1)
    before = np.where(follows, np.roll(employer, 1), NOT_EMPLOYED)
    rows = np.flatnonzero((year > 0) & (before != employer))
    return rows, before[rows]


def match_effects(worker: Codes, employer: Codes, net_wage: Floats) -> tuple[Floats, Codes]:
    """Return each match's mean residual, and each row's match.

    `net_wage` is the log wage less xβ and the employer effect, and a worker's effect is the mean of their own net
    wages. Rows of NaN are skipped, and a match that has only such rows gets NaN.
    """
    pairs, match = np.unique(worker.astype(np.int64) * (int(employer.max()) + 1) + employer, return_inverse=True)
    known = np.isfinite(net_wage)
    residual = net_wage[known] - means(worker[known], net_wage[known])[worker[known]]
    observed: Mask = np.bincount(match[known], minlength=len(pairs)) > 0
    return np.where(observed, rounded(means(match[known], residual, len(pairs))), np.nan), match


def rounded(effects: Floats) -> Floats:
    return np.round(effects, DECIMALS) + 0.0  # adding zero turns −0 into 0


def cut_points(effects: Floats, counts: Codes | None = None) -> Floats:
    """The nine points that split `effects` into tenths. Each is one of them. `counts` says how often they occur."""
    order = np.argsort(effects)
    so_far = np.arange(1, len(order) + 1) if counts is None else np.cumsum(counts[order])
    return rounded(effects[order[np.searchsorted(so_far, so_far[-1] * (np.arange(1, 10) / 10))]])


def deciles(effects: Floats, cuts: Floats) -> Codes:
    """Each effect's decile, 1 to 10.

    A value on one cut point takes the lower decile, and one on several takes the middle of the deciles that they span.
    """
    effects = rounded(effects)
    return 1 + (np.searchsorted(cuts, effects, "left") + np.searchsorted(cuts, effects, "right")) // 2
