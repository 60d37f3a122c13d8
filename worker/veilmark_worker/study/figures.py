"""The last task of a study: gather the trials into its figures, and show them on a page."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from veilmark_store.runs.workspace import Done, Output
from veilmark_store.spec.auto import cap_setting
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.scaling import UnitGuarantees
from veilmark_store.studies import ACCURACY, FIGURES, NOTICE, PAGE, Accuracy, StandInAccuracy, StudyPlan
from veilmark_worker.kinds import kind_of
from veilmark_worker.study.page import render
from veilmark_worker.study.recommendation import recommendation
from veilmark_worker.study.targets import epsilon_reaching
from veilmark_worker.study.trials import PreparedStudy

_KEYS = ["method", "large_units", "max_weight", "epsilon"]
# In the data's own units or relative to them, one odd region would swamp a mean. These take the median region.
_OF_THE_MEDIAN_REGION = ("mad", "accuracy", "weighting_median_shift", "weighting_shift")
_EXPORTED = ("mad", "rank_error", "max_error", "l1_error", "kl_divergence", "count_error", "relative_error")
_CHOSEN_EXAMPLE_REGIONS = 12


def report_task(prepared: PreparedStudy, output: Output) -> None:
    study, notes = prepared.study, prepared.workspace.done(prepared.study.trial_tasks)
    figures = {
        "format": 1,
        "notice": NOTICE,
        "release": study.plan.run.release,
        "period": study.plan.run.period,
        "dataset": study.plan.release.dataset.name,
        "stand_in": study.stand_in,
        "epsilon": list(map(decimal_text, study.epsilon)),
        "focus": decimal_text(study.focus),
        "runs": study.runs,
        "target_accuracy": study.target_accuracy,
        "statistics": {each.name: _statistic(prepared, notes, each) for each in study.statistics},
    }
    # pandas writes NaN as null, which JSON has.
    figures = json.loads(pd.Series(figures).to_json(force_ascii=False, double_precision=15))
    figures["recommendation"] = recommendation(figures["statistics"], study.target_accuracy)
    output.add(FIGURES, json.dumps(figures, ensure_ascii=False).encode())
    output.add(PAGE, render(study, figures).encode())
    if study.stand_in:
        output.add(ACCURACY, _accuracy(figures).encode())


def _statistic(prepared: PreparedStudy, notes: list[Done], statistic: AnyStatistic) -> dict[str, Any]:
    study, breakdowns = prepared.study, statistic.breakdowns
    names = [", ".join([region, *labels]) for region in study.plan.region_map.regions for labels in breakdowns]
    pieces = prepared.workspace.pieces(notes, statistic.name)
    cases = pd.DataFrame([case for piece in pieces for case in json.loads(piece)])
    layout = kind_of(statistic).comparison(statistic).layout
    figures: dict[str, Any] = {
        "kind": statistic.kind,
        "share": float(study.plan.release.share_of(statistic)),
        "max_weight": cap_setting(statistic.max_weight),
        "large_units": study.plan.release.dataset.large_units,
        "methods": study.methods_of(statistic),
        "main_measures": layout.printed,
        "regions": sum(map(len, study.batches.values())) * len(breakdowns),
        "regions_with_rows": 0 if cases.empty else cases["region"].nunique(),
    }
    if cases.empty:
        return figures | {part: [] for part in ("overall", "weighting", "choices", "targets", "by_region", "examples")}
    pooled = _with_intervals(_pooled(cases, layout.pooled_by_weight, study.target_accuracy), study.runs)
    overall, own = (
        each[(each["max_weight"] == figures["max_weight"]) & (each["large_units"] == figures["large_units"])]
        for each in (pooled, _with_intervals(cases, study.runs))
    )
    tried = pooled[(pooled["method"] == figures["methods"][0]) & (pooled["epsilon"] == decimal_text(study.focus))]
    tried = tried.sort_values("cap", kind="stable").to_dict("records")
    by_region = own.sort_values("region", kind="stable").assign(region=lambda rows: np.take(names, rows["region"]))
    examples = _example_regions(study, layout.example_regions, own)
    return figures | {
        "overall": overall.to_dict("records"),
        "weighting": [case for case in tried if case["large_units"] == figures["large_units"]],
        "choices": _choices(prepared, statistic, tried),
        "targets": _targets([*overall.to_dict("records"), *by_region.to_dict("records")], study.target_accuracy),
        "by_region": by_region.to_dict("records"),
        "examples": [{"region": names[at]} | prepared.example(statistic, at) for at in examples],
    }


def _choices(prepared: PreparedStudy, statistic: AnyStatistic, tried: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    """Every cap at the focus, by the choice of `large_units`, with what that choice leaves of the units' guarantee."""
    if len({case["large_units"] for case in tried}) == 1:
        return []
    study, choices = prepared.study, []
    for case in sorted(tried, key=lambda case: case["large_units"] == "scale"):
        part, largest = 1.0, float(study.focus)
        if case["large_units"] == "scale":
            sizes = prepared.unit_sizes(statistic, case["max_weight"])
            found = UnitGuarantees.of(sizes, case["max_weight"], study.focus, study.plan.release.dataset.delta)
            part, largest = found.whole / found.units, found.largest_epsilon
        choices.append(case | {"whole_guarantee": part, "largest_epsilon": largest})
    return choices


def _pooled(cases: pd.DataFrame, by_size: bool, target: float) -> pd.DataFrame:
    """Average each measure over the regions that have rows. Their draws are independent, so variances add up."""
    if "accuracy" in cases:
        cases = cases.assign(reaching_target=(cases["accuracy"] >= target).where(cases["accuracy"].notna()))
    cases = cases.set_index(_KEYS)
    measures = cases.drop(columns=["region", "rows", "weight", "true_median"], errors="ignore").astype(float)
    errors = [column for column in measures.columns if column.endswith("/se")]

    def total(terms: pd.DataFrame) -> pd.DataFrame:
        return terms.groupby(_KEYS, sort=False).sum(min_count=1)

    sizes = measures.notna().mul(cases["weight"].to_numpy() if by_size else 1.0, axis="index")
    pooled = total(measures * sizes) / total(sizes)
    pooled[errors] = total((measures * sizes)[errors] ** 2) ** 0.5 / total(sizes[errors])
    if cases["region"].nunique() > 1:
        for measure in measures.columns.intersection(list(_OF_THE_MEDIAN_REGION)):
            pooled[measure] = measures[measure].groupby(_KEYS, sort=False).median()
            pooled = pooled.drop(columns=f"{measure}/se", errors="ignore")
    return pooled.reset_index()


def _with_intervals(cases: pd.DataFrame, runs: int) -> pd.DataFrame:
    """Half the width of Student's 95% interval for each mean."""
    errors = {name: f"{name[:-3]}_interval" for name in cases.columns if name.endswith("/se")}
    return cases.assign(**{name: cases[name] * stdtrit(runs - 1, 0.975) for name in errors}).rename(columns=errors)


def _targets(cases: list[dict[Any, Any]], target: float) -> list[dict[str, Any]]:
    """The ε at which each curve reaches the target. The pooled curves come first, and have no region."""
    curves: dict[tuple[str | None, str], list[tuple[str, float]]] = {}
    for case in cases:
        if "accuracy" in case:
            curves.setdefault((case.get("region"), case["method"]), []).append((case["epsilon"], case["accuracy"]))
    return [
        {"region": region, "method": method} | epsilon_reaching(curve, target)
        for (region, method), curve in curves.items()
    ]


def _example_regions(study: StudyPlan, most: int, cases: pd.DataFrame) -> list[int]:
    """The regions to show as examples, evenly spaced by rank from the heaviest to the lightest."""
    ranked = cases.drop_duplicates("region").sort_values("weight", ascending=False)["region"].tolist()
    if study.regions and most:
        most = _CHOSEN_EXAMPLE_REGIONS
    return [ranked[round(rank)] for rank in np.linspace(0, len(ranked) - 1, min(most, len(ranked)))]


def _accuracy(figures: dict[str, Any]) -> StandInAccuracy:
    return StandInAccuracy(
        figures=[
            Accuracy(release=figures["release"], statistic=name, epsilon=case["epsilon"], measure=measure, value=value)
            for name, statistic in figures["statistics"].items()
            for case in statistic["overall"]
            for measure in _EXPORTED
            if case["method"] == statistic["methods"][0] and (value := case.get(measure)) is not None
        ]
    )
