"""Placing a reader's own figures among a region's quantiles. They are neither stored nor logged."""

from typing import Annotated

import numpy as np
from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field

from veilmark_engine.weights import Floats
from veilmark_scheduler.service.access import Reading
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.routes.base import LATEST, RUN, Revision, run_headers
from veilmark_scheduler.service.routes.queued import queued_router
from veilmark_scheduler.service.row_replies import Reply, RowReply, Rows
from veilmark_store.placing import PublishedQuantiles, quantile_statistic, range_note
from veilmark_store.published import Published
from veilmark_store.spec.fields import decimal_text

MAX_VALUES = 100_000
_VALUES_AT_ONCE = 2500

router = queued_router(lambda queues, _: queues.placings)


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
    tier = max(reading.tiers(published, figures.epsilon))
    published.table_paths(name, tier)  # which refuses a statistic that the run lacks
    quantile_statistic(published, name)
    region, table = reading.finest_rows(published, name, decimal_text(tier), figures.region, figures.level)
    quantiles = PublishedQuantiles(table)
    group = quantiles.group(region, quantiles.breakdown(figures.by))
    values = np.array(figures.values, dtype=float)
    parts = np.split(values, range(_VALUES_AT_ONCE, len(values), _VALUES_AT_ONCE))
    names, withdrawal = list(Placed.model_fields), published.withdrawal()

    def placed(part: Floats) -> list[dict[str, float | None]]:
        ranks = quantiles.place(np.full(len(part), group), part)
        columns = (np.where(np.isnan(each), None, each).tolist() for each in (part, *ranks))  # type: ignore[call-overload]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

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
    rows = Rows(names, map(placed, parts))
    filename = "WITHDRAWN-" * about.withdrawn + f"{about.release}-{about.period}-{name}-ranks"
    return reply(about.model_dump(exclude={"rows"}), rows, filename, run_headers(published, withdrawal))
