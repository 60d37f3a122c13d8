"""A published statistic's rows."""

from fastapi import Response

from veilmark_scheduler.service.access import Reading
from veilmark_scheduler.service.replies import Results
from veilmark_scheduler.service.routes.base import (
    LATEST,
    RUN,
    Epsilon,
    Level,
    RegionOrCode,
    Revision,
    run_headers,
)
from veilmark_scheduler.service.routes.queued import queued_router
from veilmark_scheduler.service.row_replies import Reply, RowReply, Rows
from veilmark_store.published import WEIGHTING_NOTE, Published

router = queued_router(lambda queues, by_region: queues.regions if by_region else queues.whole_tables)


@router.get(RUN + "/results/{statistic}", response_model=Results)
def get_results(
    reading: Reading,
    reply: Reply,
    period: str,
    statistic: str,
    revision: Revision = None,
    epsilon: Epsilon = None,
    region: RegionOrCode = None,
    level: Level = None,
) -> Response:
    """A published statistic's rows. Without a revision, the newest that is published."""
    published = reading.published(period, revision)
    return _results(reply, published, statistic, reading.rows(published, statistic, epsilon, region, level))


@router.get(LATEST + "/results/{statistic}", response_model=Results)
def get_latest_results(
    reading: Reading,
    reply: Reply,
    statistic: str,
    epsilon: Epsilon = None,
    region: RegionOrCode = None,
    level: Level = None,
) -> Response:
    """A statistic's rows in the newest published run that is not withdrawn."""
    published = reading.latest()
    return _results(reply, published, statistic, reading.rows(published, statistic, epsilon, region, level))


def _results(reply: RowReply, published: Published, statistic: str, rows: Rows) -> Response:
    withdrawal, weighted = published.withdrawal(), published.manifest.weighted
    about = Results(
        **published.manifest.model_dump(include={"release", "period", "revision", "guarantee"}),
        statistic=statistic,
        status="withdrawn" if withdrawal else "published",
        withdrawn=withdrawal is not None,
        withdrawal_reason=withdrawal.reason if withdrawal else None,
        weighted=weighted,
        note=WEIGHTING_NOTE if weighted else None,
        rows=[],
    )
    filename = "WITHDRAWN-" * about.withdrawn + f"{about.release}-{about.period}-{about.revision}-{statistic}"
    return reply(about.model_dump(exclude={"rows"}), rows, filename, run_headers(published, withdrawal))
