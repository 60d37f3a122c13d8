"""The pages for people: the status page, and the OpenAPI document made readable. They run no script."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from veilmark_scheduler.service.access import Operator, Service
from veilmark_scheduler.service.overview import overview, queue_of, run_summary
from veilmark_scheduler.service.rendering import render
from veilmark_scheduler.service.replies import ReleaseSummary
from veilmark_store.records import now
from veilmark_store.runs.status import OPEN_STATES, RunStatus
from veilmark_store.spec.fields import decimal_text

_SHOWN_RUNS = 200
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'"

router = APIRouter(include_in_schema=False)


@router.get("/")
def status_page(caller: Operator, service: Service, request: Request) -> HTMLResponse:
    state = overview(service)
    runs = sorted(state.runs, key=_urgency)
    reports = {
        (name, manifest.period, manifest.revision): [
            decimal_text(tier)
            for tier in manifest.tiers
            if caller.may_read_tier(tier) and f"{decimal_text(tier)}/report.html" in manifest.files
        ]
        for name, manifest in state.latest.items()
    }
    return _page(
        "status.html",
        now=now().isoformat(),
        state=state,
        queue=queue_of(service),
        runs=[run_summary(service, request, status) for status in runs[:_SHOWN_RUNS]],
        reports=reports,
        releases=[ReleaseSummary.of(held.release, caller) for held in service.catalog.held.values()],
        refused=service.catalog.problems,
        unannounced=service.announcer.failing,
    )


@router.get("/docs")
def reference_page(request: Request) -> HTMLResponse:
    return _page("reference.html", api=request.app.openapi())


def _urgency(status: RunStatus) -> tuple[int, float]:
    rank = 0 if status.state in ("failed", "overdue") else 1 if status.state in OPEN_STATES else 2
    return rank, -status.since.timestamp()


def _page(template: str, **values: Any) -> HTMLResponse:
    text = render(template, **values)
    return HTMLResponse(text.encode(errors="replace"), headers={"Content-Security-Policy": _POLICY})
