"""Performing one task. Both executors call `perform`, and any task may be performed twice."""

import logging
import time
import traceback
from collections.abc import Callable
from functools import lru_cache

from veilmark_store.errors import BadData, Unavailable, VeilmarkError
from veilmark_store.ledger import Charge, Ledger
from veilmark_store.logs import public_cause
from veilmark_store.objects import Objects, open_objects
from veilmark_store.runs.events import Verdict
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.tasks import Task, Trouble
from veilmark_store.runs.workspace import Crash, Output, Workspace
from veilmark_store.studies import StudyFolder
from veilmark_worker.troubles import trouble_of

log = logging.getLogger("veilmark.worker")
log.addHandler(logging.NullHandler())


def perform(task: Task) -> Trouble | None:
    """Perform a task, and return None once the store knows how it went. Never raises."""
    try:
        (_perform_for_study if task.is_study else _perform_for_run)(task)
    except Exception as error:
        trouble = trouble_of(error)
        log.warning("task_unrecorded", extra=log_fields(task) | {"cause": trouble.cause})
        return trouble
    return None


def is_unwanted(task: Task) -> bool:
    """Whether the task's run has been cancelled, or its study has ended."""
    if task.is_study:
        return not StudyFolder(_objects(task.store), task.run.release, task.plan).is_under_way()
    return RunRecords(_objects(task.store), task.run).is_cancelled()


def _perform_for_run(task: Task) -> None:
    records = RunRecords(_objects(task.store), task.run)
    plan = _plan(task.store, task.run, task.plan)
    workspace = Workspace.of_run(records.objects, task.run, task.plan)

    def is_dropped() -> bool:
        verdict = None if task.entry else records.get(f"verdict-{plan.id}", Verdict)
        return verdict is not None and not verdict.sealed

    if any(records.objects.together(records.is_published, records.is_cancelled, is_dropped)):
        return
    if not plan.release.can_draw(plan.mechanisms):
        raise Unavailable("a worker's version of Veilmark lacks a mechanism of this run's plan; upgrade the workers")
    attempt(task, workspace, lambda output: _work(task, plan, workspace, output))
    # A sweep may have passed while this task ran. The first is the reconciler's, which reads the timings before it.
    cancelled, finished, dropped = records.objects.together(
        records.is_cancelled, lambda: "finished" in records.names(), is_dropped
    )
    if cancelled or finished:
        records.objects.sweep(task.run.scratch)
    elif dropped:
        workspace.sweep()


def _perform_for_study(task: Task) -> None:
    from veilmark_worker.study import work

    folder = StudyFolder(_objects(task.store), task.run.release, task.plan)
    if not folder.is_under_way():
        raise VeilmarkError(f"the study has ended, or is not in {task.store}; workers must reach the same store")
    try:
        attempt(task, folder.workspace, lambda output: work(task, folder, output))
    finally:
        if not folder.is_under_way():
            folder.sweep()


def log_fields(task: Task) -> dict[str, object]:
    return {"run": "study" if task.is_study else str(task.run), "task": task.name}


def attempt(task: Task, workspace: Workspace, work: Callable[[Output], None]) -> None:
    """Run `work` and record its output or its crash, unless the task is done or has no attempts left."""
    if workspace.is_done(task.name) or (number := workspace.start(task.name, task.request)) is None:
        return
    context = log_fields(task) | {"attempt": number}
    log.info("task_started", extra=context)
    began = time.monotonic()
    try:
        output = workspace.output(task.name)
        work(output)
        workspace.finish(task.name, output, time.monotonic() - began)
    except BaseException as error:
        # A panic in a Rust library is no `Exception`, and each such library has a class of its own for it.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if trouble_of(error).passing:
            raise
        refused = isinstance(error, BadData)
        crash = Crash(
            refused=refused, cause=public_cause(error), details=str(error) if refused else traceback.format_exc()
        )
        log.warning("task_failed", extra=context | {"cause": crash.cause})
        workspace.note_crash(task.name, task.request, number, crash)
    else:
        log.info("task_done", extra=context | {"seconds": round(time.monotonic() - began, 3)})


def _work(task: Task, plan: Plan, workspace: Workspace, output: Output) -> None:
    from veilmark_worker import calibrate, prepare, privatize

    match task.name.split("-"):
        case ["scan", group]:
            key = Pins.key(task.run, plan.id)
            prepare.scan_task(plan, Pins.decode(workspace.objects.read(key), key).groups[int(group)], output)
        case ["weigh", *_]:
            prepare.weigh_task(plan, task.name, workspace, output)
        case ["calibrate", tier]:
            _check_charged(workspace.objects, plan, task.entry)
            calibrate.calibrate_task(plan, int(tier), workspace, output)
        case ["privatize", tier, batch]:
            _check_charged(workspace.objects, plan, task.entry)
            privatize.privatize_task(plan, int(tier), batch, workspace, output)
        case ["publish"]:
            from veilmark_worker import publish

            _check_charged(workspace.objects, plan, task.entry)
            publish.publish_task(plan, task.entry, workspace)
        case _:
            raise VeilmarkError(f"{task.name} is not a task that this version of Veilmark knows")


def _check_charged(objects: Objects, plan: Plan, entry: int) -> None:
    """No noise is drawn on a message's word alone."""
    event = Ledger(objects, plan.release.dataset.name).chain.read(entry).event
    if not isinstance(event, Charge) or event != plan.charge(scheduled=event.scheduled, reason=event.reason):
        raise VeilmarkError(f"ledger entry {entry} is not the charge for this plan")


@lru_cache(maxsize=8)
def _objects(store: str) -> Objects:
    return open_objects(store)


@lru_cache(maxsize=8)
def _plan(store: str, run: RunId, plan: str) -> Plan:
    found = RunRecords(_objects(store), run).get(f"plan-{plan}", Plan)
    if found is None:
        raise VeilmarkError(f"the worker's store {store} does not hold this run; workers must reach the same store")
    return found
