"""Choosing the audit's trials, and conducting them on a pool of processes."""

import sys
from collections.abc import Sequence
from concurrent.futures import as_completed

from rich.console import Console
from rich.progress import track

from veilmark_scheduler.planner import draft_plan
from veilmark_scheduler.survey import survey
from veilmark_store.errors import BadInput
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.spec import Release
from veilmark_worker.audit.cases import all_cases
from veilmark_worker.audit.pool import process_pool
from veilmark_worker.audit.trial import Finding, Trial, conduct

RISK = 1e-9  # that any bound of one audit is above the true loss


def subjects(mechanism: str | None, fault: str | None, effort: float) -> list[Trial]:
    """The trials that decide the verdict: by default, those of every exact mechanism that have draws enough."""
    cases = [case for case in all_cases() if case.mechanism == mechanism or (mechanism is None and case.is_exact)]
    if fault is None:
        return [trial for case in cases if (trial := Trial(case, effort=effort)).can_fail]
    if planted := [Trial(case, fault) for case in cases if case.exposes == fault]:
        return planted
    showing = dict.fromkeys(case.mechanism for case in all_cases() if case.exposes == fault)
    raise BadInput(f"no case of {mechanism} shows the fault {fault}; plant it in one of {', '.join(showing)}")


def controls() -> list[Trial]:
    """Trials that must fail. Those that take long are left to `--fault`."""
    return [Trial(case, case.exposes) for case in all_cases() if case.control]


def conduct_all(trials: Sequence[Trial]) -> list[Finding]:
    with process_pool() as pool:
        futures = [pool.submit(conduct, trial, plan, RISK / len(trials)) for trial in trials]
        finished, console, hidden = as_completed(futures), Console(stderr=True), not sys.stderr.isatty()
        for future in track(finished, "Drawing", len(futures), console=console, transient=True, disable=hidden):
            future.result()  # an error ends the audit at once
    return [future.result() for future in futures]


def plan(release: Release) -> tuple[Plan, Pins]:
    run = RunId(release.name, "all")
    return draft_plan(release, run, survey(release, run.period).files)
