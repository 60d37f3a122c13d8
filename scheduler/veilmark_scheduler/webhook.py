"""Telling a spec's webhook that a run was published, withdrawn or failed.

What is owed is derived from the run's records, and a delivery is recorded only after its reply, so each notice arrives
at least once. The URL may hold a secret: it is kept under `private/`, and no error quotes it.
"""

import logging
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from veilmark_store.errors import Unavailable
from veilmark_store.objects import Objects
from veilmark_store.records import Record, now
from veilmark_store.runs.events import Event, Failure, Outcome, Withdrawal
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import RunStatus
from veilmark_store.spec import Release

TRIED_FOR = timedelta(days=7)
_TIMEOUT_SECONDS = 3

# httpx logs each URL, and a caller of `veilmark.run` may have that log switched on.
_posting = ContextVar("posting", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _posting.get())


class Address(Record):
    url: str


@dataclass(frozen=True)
class Notice:
    name: str  # published, withdrawn or failure-000001
    at: datetime
    body: dict[str, Any]


def subscribe(records: RunRecords, release: Release) -> None:
    """Note that this run is to be announced, and where: `veilmark withdraw` has no spec to ask."""
    if release.webhook is None:
        return
    objects, folder = records.objects, _folder(release.name)
    if address_of(objects, release.name) != release.webhook:
        objects.create(f"{folder}/{len(objects.keys(folder)) + 1:06}.json", Address(url=release.webhook).encode())
    if records.get("subscribed", Event) is None:
        records.settle("subscribed", Event())


def address_of(objects: Objects, release: str) -> str | None:
    """The webhook of the release's latest run that had one."""
    keys = objects.keys(_folder(release))
    return Address.decode(objects.read(keys[-1]), keys[-1]).url if keys else None


def unannounced(status: RunStatus) -> list[str]:
    """The names of the run's endings that have no delivery on record, oldest first."""
    if "subscribed" not in status.records or status.state == "cancelled":
        return []
    endings = {"published": ["published"], "withdrawn": ["published", "withdrawn"]}.get(status.state, [])
    failures = [name for name in status.records if name.startswith("failure-")]
    return [name for name in failures + endings if f"announced-{name}" not in status.records]


def notices(records: RunRecords, status: RunStatus) -> list[Notice]:
    """What the webhook is still owed."""
    if not (names := unannounced(status)):
        return []
    oldest = max(records.read("subscribed", Event).at, now() - TRIED_FOR)
    return [notice for notice in (_notice(records, name) for name in names) if notice.at >= oldest]


def deliver(records: RunRecords, notice: Notice, url: str) -> None:
    """One try. Raises `Unavailable` unless the webhook answers with success."""
    import httpx

    posting = _posting.set(True)
    try:
        with httpx.stream("POST", url, json=notice.body, timeout=_TIMEOUT_SECONDS) as reply:
            code = reply.status_code
    except Exception as error:
        raise Unavailable(f"the webhook did not answer ({type(error).__name__})") from None
    finally:
        _posting.reset(posting)
    if not 200 <= code < 300:
        raise Unavailable(f"the webhook answered {code}")
    records.settle(f"announced-{notice.name}", Event())


def _notice(records: RunRecords, name: str) -> Notice:
    run = records.run
    if name == "published":
        at, details = records.read("outcome", Outcome).at, dict[str, Any](status="published")
    elif name == "withdrawn":
        withdrawal = records.read("withdrawn", Withdrawal)
        at, details = withdrawal.at, {"status": "withdrawn", "cause": withdrawal.reason}
    else:
        failure = records.read(name, Failure)
        at, details = (
            failure.at,
            {"status": "failed", **failure.model_dump(include={"cause", "next_step", "exit_code"})},
        )
    body = {"id": f"{run}/{name}", "release": run.release, "period": run.period, "revision": run.revision}
    return Notice(name, at, body | details | {"at": at.isoformat(timespec="seconds")})


def _folder(release: str) -> str:
    return f"private/webhooks/{release}"
