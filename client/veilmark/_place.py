"""`veilmark.place`."""

import warnings
from fractions import Fraction

import pandas as pd

from veilmark_engine.accounting import Number, exact
from veilmark_engine.errors import BadInput
from veilmark_steward.placing.lists import place_frame
from veilmark_steward.run.stores import Location, store_for
from veilmark_store.placing import quantile_statistic
from veilmark_store.published import Published


def place(
    name: str,
    frame: pd.DataFrame,
    *,
    statistic: str | None = None,
    period: str | None = None,
    revision: int | None = None,
    epsilon: Number | None = None,
    region: str | None = None,
    level: str | None = None,
    store: Location | None = None,
) -> pd.DataFrame:
    """Each row's rank among the quantiles that the release `name` published for its region. It costs no ε.

    `frame` has the columns value and region (a name, or a code such as a zip), and those of the statistic's `by`.
    The result is a copy with rank, rank_low and rank_high, in points, and rank_basis, which says why a rank is missing.
    By default it uses the newest run and its most accurate tier. `region` is one region for all rows, and `level`
    places each row in the region of that level that holds it.

    Raises:
        BadInput: there is no such run, tier or statistic of quantiles, or a column or a figure cannot be read.
    """
    if not isinstance(frame, pd.DataFrame):
        raise BadInput("the figures must be a DataFrame with the columns region and value")
    published = Published.find(store_for(store), name, period, revision)
    if withdrawal := published.withdrawal():
        warnings.warn(f"{published.run} was withdrawn: {withdrawal.reason}", stacklevel=2)
    chosen, tier = quantile_statistic(published, statistic), tier_of(published, epsilon)
    return place_frame(published, chosen, tier, frame, None if region is None else str(region), level)


def tier_of(published: Published, epsilon: Number | None) -> Fraction:
    return max(published.manifest.tiers) if epsilon is None else exact(epsilon, "epsilon")
