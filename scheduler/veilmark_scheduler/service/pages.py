"""The pages for operators: the status page, a page for each release, and the OpenAPI document made readable."""

import base64
import hashlib
import shlex
from datetime import timedelta
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from redis import SSLConnection

from veilmark_scheduler.service import history
from veilmark_scheduler.service.access import Operator, Service
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.overview import overview, own_url, queue_of, run_summary
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.rendering import render
from veilmark_scheduler.service.replies import ReleaseSummary
from veilmark_scheduler.service.tokens import Caller
from veilmark_scheduler.service.watch import recency
from veilmark_store.published import Published
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.status import OPEN_STATES, PUBLISHED_STATES, RunStatus
from veilmark_store.spec.fields import decimal_text

_SHOWN_RUNS = 200
_REFRESH = render("refresh.js")
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'; "
    f"connect-src 'self'; script-src 'sha256-{base64.b64encode(hashlib.sha256(_REFRESH.encode()).digest()).decode()}'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def status_page(caller: Operator, service: Service, request: Request) -> HTMLResponse:
    state = overview(service)
    runs = sorted(state.runs, key=_urgency)[:_SHOWN_RUNS]
    return _page(
        "status.html",
        state=state,
        queue=queue_of(service),
        runs=_rows(service, request, caller, runs, _manifests(service, runs)),
        releases=[ReleaseSummary.of(held.release, caller) for held in service.catalog.held.values()],
        refused=service.catalog.problems,
        broker=_broker_argument(service),
        unannounced=service.announcer.failing,
        server=shlex.quote(own_url(request)),
        last_month=_last_month(),
    )


@router.get("/releases/{name}")
def release_page(caller: Operator, service: Service, request: Request, name: str) -> HTMLResponse:
    runs = sorted(ReleaseReader(service, caller, name).runs(), key=recency)
    # A release whose spec is gone keeps its page, for as long as it has runs.
    held = service.catalog.held.get(name) if runs else service.catalog.find(name)
    published = _manifests(service, runs)
    standing = [published[each.run].manifest for each in runs if each.state == "published" and each.run in published]
    tiers = {tier for manifest in standing for tier in manifest.tiers if caller.may_read_tier(tier)}
    accuracy = history.accuracy_over_time(standing, tiers)
    datasets = [*(each.manifest.dataset for each in published.values()), *([held.release.dataset.name] if held else [])]
    watch = service.watch_of(name)
    spending = history.spending_over_time(datasets[-1], watch.ledger_entries(datasets[-1])) if datasets else []
    return _page(
        "release.html",
        name=name,
        release=held and ReleaseSummary.of(held.release, caller),
        runs=_rows(service, request, caller, runs[::-1], published),
        accuracy={statistic: (rows, history.margin_chart(rows)) for statistic, rows in accuracy.items()},
        budget=watch.budget(datasets[-1]) if spending else None,
        spending=spending,
        spending_chart=history.spending_chart(spending, now()) if spending else None,
        last_month=_last_month(),
        server=shlex.quote(own_url(request)),
    )


@router.get("/docs")
def reference_page(request: Request) -> HTMLResponse:
    return _page("reference.html", api=request.app.openapi())


def _broker_argument(service: Scheduler) -> str:
    """The broker's URL for a shell or, if it holds a password or other options, the variable that should."""
    parts = service.connection.get_connection_kwargs()
    if parts.get("password") or service.connection.connection_pool.connection_class is SSLConnection:
        return '"$VEILMARK_BROKER"'
    host = parts.get("host", "localhost")
    return shlex.quote(f"redis://{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}/{parts.get('db', 0)}")


def _manifests(service: Scheduler, runs: list[RunStatus]) -> dict[RunId, Published]:
    found: dict[RunId, Published] = {}
    for watch in service.watches():
        here = (each for each in runs if service.catalog.store_of_release(each.run.release) == watch.objects.url)
        found |= watch.readable_manifests([each.run for each in here if each.state in PUBLISHED_STATES])
    return found


def _rows(
    service: Scheduler, request: Request, caller: Caller, runs: list[RunStatus], published: dict[RunId, Published]
) -> list[dict[str, Any]]:
    """Each run's summary, with the files that the caller may open, by tier."""

    def files(run: RunId) -> dict[str, list[str]]:
        manifest = published[run].manifest
        tiers = [decimal_text(tier) for tier in manifest.tiers if caller.may_read_tier(tier)]
        return {tier: [path for path in manifest.files if path.startswith(f"{tier}/")] for tier in tiers}

    return [
        run_summary(service, request, each) | {"files": files(each.run) if each.run in published else {}}
        for each in runs
    ]


def _last_month() -> str:
    return f"{now().replace(day=1) - timedelta(days=1):%Y-%m}"


def _urgency(status: RunStatus) -> tuple[int, float]:
    rank = 0 if status.state in ("failed", "overdue") else 1 if status.state in OPEN_STATES else 2
    return rank, -status.since.timestamp()


def _page(template: str, **values: Any) -> HTMLResponse:
    text = render(template, now=now().isoformat(), refresh=_REFRESH, **values)
    return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY})
