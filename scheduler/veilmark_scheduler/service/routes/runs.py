"""Pricing, starting, cancelling and looking at runs."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Request, Response

from veilmark_scheduler.pricing import Quote, quote
from veilmark_scheduler.service.access import Operator, Reading, Service, Triggerer
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.overview import overview, run_summary
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.replies import MAX_REASON, Problem, RunDetail, RunOrder, RunSummary
from veilmark_scheduler.service.routes.base import LATEST, RELEASE, RUN, Revision, new_router
from veilmark_store.errors import Conflict, Unavailable
from veilmark_store.periods import period_label
from veilmark_store.runs.identity import MAX_REVISION
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import PUBLISHED_STATES, RunStatus, State, newest_of
from veilmark_store.spec.fields import decimal_text

log = logging.getLogger("veilmark.scheduler")
router = new_router()


def _on_a_reserved_thread(route: Callable[..., RunDetail]) -> Callable[..., Awaitable[RunDetail]]:
    """Run a route that takes `request` apart from the threads that serve readers, who may have taken them all."""

    @wraps(route)
    async def reserved(**parameters: Any) -> RunDetail:
        threads = parameters["request"].app.state.reserved_threads
        return await to_thread.run_sync(partial(route, **parameters), limiter=threads)

    return reserved


@router.put(
    RUN,
    status_code=202,
    response_description="Started, or started again after a failure.",
    responses={200: {"model": RunDetail, "description": "Found: under way, or over."}},
)
@_on_a_reserved_thread
def start_run(
    caller: Triggerer,
    service: Service,
    request: Request,
    response: Response,
    name: str,
    period: str,
    revision: Annotated[int, Query(ge=1, le=MAX_REVISION, description="Above 1: a new, charged answer.")] = 1,
    reason: Annotated[str | None, Query(max_length=MAX_REASON, description="Needed for a new revision.")] = None,
    order: RunOrder | None = None,
) -> RunDetail:
    """Start a run, or find it. Repeating the call never charges twice."""
    given = reason or (order.reason if order else None) or ""
    warning = None
    if revision > 1:
        with suppress(Conflict):  # the run's own status tells of that
            warning = _quote(service, name, period_label(service.catalog.find(name).release, period), revision).warning
    status, started = service.trigger(name, period, revision, given.strip() or None)
    response.status_code = 202 if started else 200
    return _detail(service, request, ReleaseReader(service, caller, name), status).model_copy(
        update={"warning": warning}
    )


@router.get(RUN)
def get_run(reading: Reading, service: Service, request: Request, period: str, revision: Revision = None) -> RunDetail:
    """A run's status, with its progress or the cause of its failure."""
    return _detail(service, request, reading, _status(reading, period, revision))


@router.get(LATEST)
def get_latest_run(reading: Reading, service: Service, request: Request) -> RunDetail:
    """The newest published run that is not withdrawn."""
    run = reading.latest().run
    return _detail(service, request, reading, _status(reading, run.period, run.revision))


@router.post(f"{RUN}/cancel", responses={409: {"model": Problem, "description": "The run is published."}})
@_on_a_reserved_thread
def cancel_run(
    caller: Triggerer, service: Service, request: Request, name: str, period: str, revision: Revision = None
) -> RunDetail:
    """Stop a run that is not published, for good. What it was charged is not refunded."""
    reading = ReleaseReader(service, caller, name)
    run = _status(reading, period, revision).run
    RunRecords(service.watch_of(name).objects, run).cancel()
    log.info("run_cancelled", extra={"run": str(run)})
    return _detail(service, request, reading, _status(reading, period, run.revision))


@router.get(f"{RELEASE}/runs")
def list_runs_of_release(
    reading: Reading, service: Service, request: Request, status: State | None = None
) -> list[RunSummary]:
    """A release's runs, by period and revision."""
    found = reading.runs()
    if not found and not reading.caller.customer:
        service.catalog.find(reading.name)
    return [RunSummary(**run_summary(service, request, each)) for each in found if status in (None, each.state)]


@router.get("/v1/runs")
def list_runs(_: Operator, service: Service, request: Request, status: State | None = None) -> list[RunSummary]:
    """The runs of all releases."""
    state = overview(service)
    if state.store_troubles:
        raise Unavailable(state.store_troubles[0])
    return [RunSummary(**run_summary(service, request, each)) for each in state.runs if status in (None, each.state)]


@router.get(RELEASE + "/cost/{period}")
def get_cost(
    _: Operator, service: Service, name: str, period: str, revision: Annotated[int, Query(ge=1, le=MAX_REVISION)] = 1
) -> Quote:
    """The cost of a period, or of a range such as `2025-01..2025-12`, and whether it fits. Nothing is charged."""
    return _quote(service, name, period, revision)


def _quote(service: Scheduler, name: str, period: str, revision: int) -> Quote:
    """Price a run as scheduled, since no run that a scheduler starts can spend the reserve."""
    held = service.catalog.find(name)
    (watch := service.watch(held.store)).check()
    specs = [each.release for each in service.catalog.held.values() if each.store == held.store]
    return quote(watch.objects, held.release, period, revision, scheduled=True, specs=specs)


def _status(reading: ReleaseReader, period: str, revision: int | None) -> RunStatus:
    return newest_of(reading.runs(period), reading.name, period, revision)


def _detail(service: Scheduler, request: Request, reading: ReleaseReader, status: RunStatus) -> RunDetail:
    if status.state not in PUBLISHED_STATES:
        return RunDetail(**run_summary(service, request, status))
    published = service.watch_of(reading.name).published(status.run)
    manifest = published.manifest
    return RunDetail(
        **status.summary(),
        dataset=manifest.dataset,
        guarantee=manifest.guarantee,
        epsilon=None if reading.caller.customer else decimal_text(manifest.epsilon),
        tiers=[decimal_text(tier) for tier in manifest.tiers if reading.caller.may_read_tier(tier)],
        statistics=published.table_names,
        files=reading.files(published),
    )
