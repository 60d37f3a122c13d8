"""Recording that a request waits, has failed or is finished."""

from collections import Counter, defaultdict
from datetime import timedelta

from veilmark_scheduler.dispatcher import TaskFailed
from veilmark_scheduler.next_steps import NextSteps, Origin
from veilmark_scheduler.uncharged import discard_uncharged
from veilmark_store.errors import BadData, NotReady, OverBudget, SpecMismatch, Unavailable, VeilmarkError
from veilmark_store.periods import Period
from veilmark_store.published import Published
from veilmark_store.runs.events import Failure, Finished, Outcome, Request, Started, Waiting
from veilmark_store.runs.records import RunRecords, last_request, numbered
from veilmark_store.runs.tasks import stage_of
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import Release


def finish(records: RunRecords) -> None:
    """After the manifest: keep the timings, then sweep the confidential scratch."""
    if records.get("finished", Finished) is None:
        try:
            records.settle("finished", _timings(records))
        except VeilmarkError as error:
            # Another reconciler may have finished first, and swept the notes.
            if isinstance(error, Unavailable) or records.get("finished", Finished) is None:
                raise
    records.objects.sweep(records.run.scratch)


def record_waiting(records: RunRecords, release: Release, request: Request, waiting: NotReady, origin: Origin) -> None:
    name = f"{numbered('waiting', request.number)}-{waiting.code}"
    if records.get(name, Waiting) is None:
        asked = records.read(numbered("request", 1), Request).at
        dataset = release.dataset
        due = max(asked, Period.parse(records.run.period).end_in(dataset.timezone)) if dataset.time else asked
        next_step = NextSteps(records.run, records.objects.url, request.reason, origin).while_waiting(waiting)
        overdue_at = due + timedelta(hours=release.overdue_hours)
        records.settle(name, Waiting(cause=waiting.cause, overdue_at=overdue_at, next_step=next_step))


def record_failure(records: RunRecords, request: Request, error: VeilmarkError, origin: Origin) -> None:
    """Record why the request failed. Text that may name a file or quote a value goes under `private/`."""
    cause, details = str(error), None
    if isinstance(error, BadData):
        details = records.keep_details(request.number, cause)
        mismatch = f": {error.public_cause}" if isinstance(error, SpecMismatch) else ""
        cause = f"The input was refused, and nothing was charged{mismatch}."
    elif isinstance(error, TaskFailed):
        details = records.keep_details(request.number, error.details)
    next_step = NextSteps(records.run, records.objects.url, request.reason, origin).after_failure(error, details)
    if isinstance(error, TaskFailed):
        error.add_note(next_step)
    failure = Failure(exit_code=error.exit_code, cause=cause, next_step=next_step)
    records.settle(numbered("failure", request.number), failure)
    if records.is_cancelled():
        records.objects.sweep(records.run.scratch)
    elif isinstance(error, OverBudget) and last_request(records.names()) == request.number:
        # A later request may be allowed the reserve. If it is refused too, it sweeps in its turn.
        discard_uncharged(records)


def _timings(records: RunRecords) -> Finished:
    workspace = Workspace.of_run(records.objects, records.run, Published.of(records.objects, records.run).manifest.plan)
    progress = workspace.progress()
    tasks = sorted(progress.done)
    seconds: dict[str, float] = defaultdict(float)
    for task, note in zip(tasks, workspace.done(tasks), strict=True):
        seconds[stage_of(task)] += note.seconds
    began = records.read(max(name for name in records.names() if name.startswith("started-")), Started).at
    return Finished(
        seconds=max(0.0, (records.read("outcome", Outcome).at - began).total_seconds()),
        task_seconds=seconds,
        task_counts=Counter(map(stage_of, tasks)),
        retries=progress.attempts.total() - len(progress.attempts),
    )
