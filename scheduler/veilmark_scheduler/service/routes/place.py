"""Placing a reader's own figures among a region's quantiles. They are neither stored nor logged."""

from typing import Annotated

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field

from veilmark_scheduler.service.access import Reading
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.routes.base import LATEST, RUN, Revision, new_router, run_headers
from veilmark_scheduler.service.row_replies import Reply, RowReply, Rows
from veilmark_store.errors import BadInput
from veilmark_store.placing import PublishedQuantiles, quantile_statistic, range_note
from veilmark_store.published import Published
from veilmark_store.published_regions import Region
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.regions import FINEST

MAX_VALUES = 100_000

router = new_router()


class Figures(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    values: Annotated[list[Annotated[float, Field(strict=True)] | None], Field(max_length=MAX_VALUES, fail_fast=True)]
    region: str | None = Field(None, description="A name, or a code such as a zip. Needed if there are several.")
    epsilon: str | None = Field(None, description="One tier. By default, the most accurate that the token may read.")
    level: str | None = Field(None, description="Which is meant, where regions of two levels share a name.")
    by: dict[str, str] = Field(default_factory=dict, description="A category of each column of the statistic's `by`.")


class Placed(BaseModel):
    value: float | None
    rank: float | None
    rank_low: float | None
    rank_high: float | None


class Placings(BaseModel):
    release: str
    period: str
    revision: int
    statistic: str
    epsilon: float
    region: str
    level: str
    basis: str = Field(description="What the ranks rest on: region, estimated, all_regions, or withheld for no ranks.")
    withdrawn: bool
    withdrawal_reason: str | None
    note: str
    rows: list[Placed]


@router.post(RUN + "/place/{statistic}", response_model=Placings)
def place(
    reading: Reading, reply: Reply, period: str, statistic: str, figures: Figures, revision: Revision = None
) -> Response:
    """Each value's rank in one region, in percentile points, with a 90% range. A reader's token is enough."""
    return _placed(reading, reply, reading.published(period, revision), statistic, figures)


@router.post(LATEST + "/place/{statistic}", response_model=Placings)
def place_in_latest(reading: Reading, reply: Reply, statistic: str, figures: Figures) -> Response:
    """The same, in the newest published run that is not withdrawn."""
    return _placed(reading, reply, reading.latest(), statistic, figures)


def _placed(reading: ReleaseReader, reply: RowReply, published: Published, name: str, figures: Figures) -> Response:
    import numpy as np

    tier = max(reading.tiers(published, figures.epsilon))
    table = reading.table(published, name, decimal_text(tier), figures.region, figures.level)
    quantile_statistic(published, name)
    levels = table["level"].to_pylist() if "level" in table.column_names else [FINEST] * len(table)
    regions = list(dict.fromkeys(map(Region, levels, table["region"].to_pylist())))
    # The rows run from coarse to fine, and a token that is held to one region also gets the levels above it.
    *others, region = regions
    if any(other.level == region.level for other in others):
        raise BadInput('give a "region": its name, or a code in it')
    quantiles = PublishedQuantiles(table)
    group = quantiles.group(region, quantiles.breakdown(figures.by))
    ranks = quantiles.place(np.full(len(figures.values), group), np.array(figures.values, dtype=float))
    columns = [figures.values, *(np.where(np.isnan(each), None, each).tolist() for each in ranks)]  # type: ignore[call-overload]
    names, withdrawal = list(Placed.model_fields), published.withdrawal()
    about = Placings(
        **published.manifest.model_dump(include={"release", "period", "revision"}),
        statistic=name,
        epsilon=float(tier),
        region=region.name,
        level=region.level,
        basis=quantiles.bases[group],
        withdrawn=withdrawal is not None,
        withdrawal_reason=withdrawal.reason if withdrawal else None,
        note=range_note(published, name),
        rows=[],
    )
    rows = Rows(names, [[dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]])
    filename = "WITHDRAWN-" * about.withdrawn + f"{about.release}-{about.period}-{name}-ranks"
    return reply(about.model_dump(exclude={"rows"}), rows, filename, run_headers(published, withdrawal))
