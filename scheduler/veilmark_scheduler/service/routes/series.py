"""A statistic over all of a release's periods."""

from typing import Any

from fastapi import Response
from pydantic import BaseModel, Field

from veilmark_scheduler.service.access import Reading
from veilmark_scheduler.service.routes.base import RELEASE, Epsilon, Level, RegionOrCode
from veilmark_scheduler.service.routes.queued import queued_router
from veilmark_scheduler.service.row_replies import Reply
from veilmark_store.spec.statistic import weakest

router = queued_router(lambda queues, by_region: queues.region_series if by_region else queues.whole_series)


class Series(BaseModel):
    release: str
    statistic: str
    guarantee: str = Field(description="The weakest among the periods' runs.")
    withdrawn: dict[str, str] = Field(description="The reason for each period whose newest revision is withdrawn.")
    rows: list[dict[str, Any]]


@router.get(RELEASE + "/series/{statistic}", response_model=Series)
def get_series(
    reading: Reading,
    reply: Reply,
    statistic: str,
    epsilon: Epsilon = None,
    region: RegionOrCode = None,
    level: Level = None,
) -> Response:
    """A statistic's rows in the newest revision of every period, with each figure's trend and its change."""
    runs = reading.newest_runs()
    rows = reading.series(runs, statistic, epsilon, region, level)
    about = Series(
        release=reading.name,
        statistic=statistic,
        guarantee=weakest(*(run.manifest.guarantee for run in runs)),
        withdrawn={run.run.period: withdrawal.reason for run in runs if (withdrawal := run.withdrawal())},
        rows=[],
    )
    return reply(about.model_dump(exclude={"rows"}), rows, f"{reading.name}-{statistic}-series")
