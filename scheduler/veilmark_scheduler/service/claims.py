"""Which request of a run, if any, is a scheduler's to drive."""

from veilmark_scheduler.presence import is_attended, spec_digest
from veilmark_store.errors import BadInput
from veilmark_store.runs.events import Request
from veilmark_store.runs.records import RunRecords, numbered
from veilmark_store.runs.status import OPEN_STATES, RunStatus
from veilmark_store.spec import Release


def request_to_drive(records: RunRecords, status: RunStatus, release: Release) -> Request | None:
    request, is_open = status.request, status.state in OPEN_STATES
    if request.trigger != "command":
        return request if is_open else None
    if not (is_open or status.state == "failed") or is_attended(records, status):
        return None
    if is_open and request.spec == spec_digest(release):
        return request
    if displaced := _displaced(records, status):
        return records.request_after(request.number, displaced.trigger, displaced.reason)
    return None


def trigger(records: RunRecords, status: RunStatus | None, release: Release, reason: str | None) -> Request | None:
    """Ask for a run over HTTP. Return the new request, or None if the run is already under way or over."""
    if status is None:
        if records.run.revision > 1 and not reason:
            raise BadInput("a new revision is charged again, so give a reason")
        return records.request_after(0, "http", reason)
    request = status.request
    left_by_another_spec = (
        status.state in OPEN_STATES
        and request.trigger == "command"
        and request.spec != spec_digest(release)
        and not is_attended(records, status)
    )
    if status.state == "failed" or left_by_another_spec:
        return records.request_after(request.number, "http", reason or request.reason)
    return None


def _displaced(records: RunRecords, status: RunStatus) -> Request | None:
    """The scheduler's request that commands replaced while it was open, if there is one."""
    for number in range(status.request.number - 1, 0, -1):
        earlier = records.read(numbered("request", number), Request)
        if earlier.trigger != "command":
            return None if numbered("failure", number) in status.records else earlier
    return None
