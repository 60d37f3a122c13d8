from typing import Annotated, Literal

import typer

from veilmark._terminal import JsonOption, print_json
from veilmark_engine.errors import BadInput

Mechanism = Literal[
    "joint",
    "borrowed",
    "auto",
    "paper",
    "graphical",
    "count",
    "sum",
    "mean",
    "ratio",
    "calibration",
    "scaled",
    "flows",
    "employer_effects",
    "histories",
    "employer_moves",
    "sampled",
]
Fault = Literal["quarter-noise", "no-weighting", "weights-per-region", "split-unit", "other-cap"]

_QUICK, _THOROUGH = 0.1, 10


def audit(
    mechanism: Annotated[
        Mechanism | None,
        typer.Option(help="Audit this one alone. Box plots are joint or borrowed; MWEM is auto, paper or graphical."),
    ] = None,
    fault: Annotated[Fault | None, typer.Option(help="Plant this fault, to see the audit fail.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A tenth of the draws, on the quicker cases.")] = False,
    thorough: Annotated[bool, typer.Option("--thorough", help="Ten times the draws, for tighter bounds.")] = False,
    store: Annotated[
        str | None, typer.Option("--store", help="Accepted and never touched: the audit uses temporary stores.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """For the sceptic: measure a lower bound on ε beside the claim, on generated data. Takes about two minutes."""
    if quick and thorough:
        raise BadInput("give --quick or --thorough, not both")
    from veilmark_steward.audit.result import run_audit
    from veilmark_steward.audit.text import print_audit

    result = run_audit(mechanism, fault, _QUICK if quick else _THOROUGH if thorough else 1)
    (print_json if as_json else print_audit)(result)
    if result["status"] != "passed":
        raise typer.Exit(1)
