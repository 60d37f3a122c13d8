"""Choosing the audit's trials, and conducting them on a pool of processes."""

import sys
from collections.abc import Sequence
from concurrent.futures import as_completed

from rich.console import Console
from rich.progress import track

from veilmark_steward.audit.kinds import all_cases
from veilmark_steward.audit.pool import process_pool
from veilmark_steward.audit.trial import Finding, Trial, conduct
from veilmark_store.errors import BadInput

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
        futures = [pool.submit(conduct, trial, RISK / len(trials)) for trial in trials]
        finished, console, hidden = as_completed(futures), Console(stderr=True), not sys.stderr.isatty()
        for future in track(finished, "Drawing", len(futures), console=console, transient=True, disable=hidden):
            future.result()  # an error ends the audit at once
    return [future.result() for future in futures]
