"""An audit, for someone at a terminal."""

import math
import textwrap
from typing import Any

from veilmark_steward.terminal import print_table

Rows = list[dict[str, Any]]


def print_audit(result: dict[str, Any]) -> None:
    _say(
        "Each row draws a release many times on two generated datasets that differ by one unit, and measures how well "
        "they can be told apart. A bound above the claim proves a leak. The chance that any bound here is too high "
        f"is under 1 in {1 / result['risk']:,.0f}."
    )
    _print_findings(result["cases"])
    if result["controls"]:
        _say("\nControls, which must be caught: planted faults, and the sampled method, which is not ε-DP.")
        _print_findings(result["controls"])
    if result["attacks"]:
        _print_attacks(result["attacks"])
    _say("\n" + _verdict(result))


def _print_findings(findings: Rows) -> None:
    def cells(finding: dict[str, Any]) -> dict[str, str]:
        verdict = finding["verdict"]
        return {
            "Mechanism": finding["mechanism"],
            **({"Fault": finding["fault"] or "none"} if planted else {}),
            "Case": finding["case"],
            "Draws": f"{finding['draws']:,}",
            "Claimed ε": finding["epsilon"],
            "ε at least": f"{math.floor(100 * finding['epsilon_lower_bound']) / 100:.2f}",
            "Verdict": verdict.upper() if verdict in ("failed", "missed") else verdict,
        }

    planted = any(finding["fault"] for finding in findings)
    rows = [cells(finding) for finding in findings]
    print()
    print_table(list(rows[0]), (list(row.values()) for row in rows))


def _print_attacks(attacks: dict[str, Any]) -> None:
    exact, ours, truth = attacks["differencing"], attacks["veilmark"], attacks["true_volume"]
    _say(f"\nTwo attacks. Of five brokerages, B wants the sales volume of E, which is {truth:,}.")
    _say(
        "\n1. Differencing. Exact means, of all five and of all but E, give it away:\n"
        f"5 × {exact['mean_of_all']:,} − 4 × {exact['mean_without_target']:,} = {exact['estimate']:,.0f}."
    )
    _say("\n2. Averaging. With fresh noise for ε = 1 on each pair of means and no budget, B closes in on it.\n")
    print_table(
        ["Pairs asked", "Estimate", "Off by"],
        ([f"{n:,}" for n in (r["pairs"], r["estimate"], abs(r["estimate"] - truth))] for r in attacks["averaging"]),
    )
    answers = "the same answer" if ours["distinct_answers"] == 1 else f"{ours['distinct_answers']} DIFFERENT answers"
    _say(
        f"\nAgainst Veilmark, with a budget of {ours['budget']} in a temporary store: {ours['repeats']} requests for "
        f"one period gave {answers}, and cost ε = {ours['spent_on_repeats']} in all. New periods gave "
        f"{len(ours['estimates'])} estimates, scattered from {min(ours['estimates']):,} to {max(ours['estimates']):,}. "
        + ("The next was refused as over budget." if ours["refusal"] else "NONE was refused.")
    )


def _verdict(result: dict[str, Any]) -> str:
    cases, controls = result["cases"], result["controls"]
    if failed := sum(case["verdict"] == "failed" for case in cases):
        expected = any(case["fault"] or case["mechanism"] == "sampled" for case in cases)
        meaning = "as it should" if expected else "which proves a leak. Publish nothing with this version"
        return f"FAILED: the bound is above the claim in {failed} of {len(cases)} cases, {meaning}."
    if result["status"] != "passed":
        return "FAILED: an attack got more from Veilmark than its budget allows."
    if any(case["fault"] for case in cases):
        return "The planted fault was MISSED: these cases are too weak to show it."
    verdict = f"Passed: the bound is within the claim in {len(cases)} of {len(cases)} cases."
    if controls:
        verdict += f" {sum(each['verdict'] == 'caught' for each in controls)} of {len(controls)} controls were caught."
    return verdict + " An audit can find a leak, but cannot prove that there is none."


def _say(text: str) -> None:
    print("\n".join(textwrap.fill(line, 100) for line in text.split("\n")))
