"""A whole audit, as the data that `--json` prints."""

import math
from dataclasses import asdict
from typing import Any

from veilmark_steward.audit import attacks, trials
from veilmark_steward.audit.trial import Finding
from veilmark_store.spec.fields import decimal_text


def run_audit(mechanism: str | None, fault: str | None, effort: float) -> dict[str, Any]:
    """Run the audit. The controls and the attacks are left out if one mechanism or one fault is asked for."""
    whole = mechanism is None and fault is None
    subjects = trials.subjects(mechanism, fault, effort)
    findings = trials.conduct_all([*subjects, *(trials.controls() if whole else ())])
    cases, controls = findings[: len(subjects)], findings[len(subjects) :]
    attacked = attacks_result() if whole else None
    passed = all(finding.passed for finding in cases) and (attacked is None or attacked["veilmark"]["held"])
    return {
        "status": "passed" if passed else "failed",
        "risk": trials.RISK,
        "cases": [_described(finding, "passed" if finding.passed else "failed") for finding in cases],
        "controls": [_described(finding, "missed" if finding.passed else "caught") for finding in controls],
        "attacks": attacked,
    }


def _described(finding: Finding, verdict: str) -> dict[str, Any]:
    return {
        "mechanism": finding.mechanism,
        "case": finding.case,
        "fault": finding.fault,
        "verdict": verdict,
        "epsilon": decimal_text(finding.epsilon),
        "epsilon_lower_bound": math.floor(finding.epsilon_bound * 1e6) / 1e6,
        "delta": decimal_text(finding.delta),
        "rho": None if finding.rho is None else decimal_text(finding.rho),
        "rho_lower_bound": None if finding.rho is None else finding.bound,
        **asdict(finding.counts),
    }


def attacks_result() -> dict[str, Any]:
    exact, defence = attacks.differencing(), attacks.against_veilmark()
    return {
        "true_volume": attacks.VOLUMES[attacks.TARGET],
        "differencing": asdict(exact) | {"estimate": round(exact.estimate, 2)},
        "averaging": [{"pairs": pairs, "estimate": round(each)} for pairs, each in attacks.averaging().items()],
        "veilmark": {
            "held": defence.held,
            "repeats": attacks.REPEATS,
            "distinct_answers": defence.distinct_answers,
            "spent_on_repeats": decimal_text(defence.spent_on_repeats),
            "estimates": [round(estimate) for estimate in defence.estimates],
            "budget": str(attacks.BUDGET),
            "spent": decimal_text(defence.spent),
            "refusal": defence.refusal,
        },
    }
