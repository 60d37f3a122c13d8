"""What a stated cap does to each figure, with no noise. These are true values, for the steward alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.studies import UNWEIGHTED
from veilmark_worker.kinds import kind_of
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.study.comparison import Truth

Gap = dict[str, Any]

_OF_THE_MEDIAN = ("weighting_median_shift", "weighting_rank_error", "weighting_shift")
_NOTABLE_LOSS, _NOTABLE_POINTS = 0.05, 1.0


def with_plain_copies(plan: Plan) -> Plan:
    """The plan with an uncapped copy of each statistic that states a cap, so that one scan prepares both."""
    statistics = (*plan.release.statistics, *map(_plain, _capped(plan)))
    return plan.model_copy(update={"release": plan.release.model_copy(update={"statistics": statistics})})


def true_gaps(plan: Plan, workspace: Workspace) -> list[Gap]:
    """How far each stated cap moves its statistic's figures. `with_plain_copies(plan)` must have been prepared."""
    notes, gaps = workspace.done(plan.histogram_tasks), []
    for statistic in _capped(plan):
        comparison = kind_of(statistic).comparison(statistic) if statistic.study_methods else None
        budget, facts = plan.finest_budget(0, statistic), []
        for batch in plan.levels[FINEST].batches:
            sides = (read_histograms(workspace, notes, plan, each, batch) for each in (statistic, _plain(statistic)))
            for truth in filter(lambda truth: truth.weight, map(comparison.truth if comparison else Truth, *sides)):
                facts.append(
                    {"rows": truth.rows, "weight": truth.weight}
                    | (comparison.facts(truth, budget) if comparison else {})
                )
        if facts:
            gaps.append(_summary(statistic, facts))
    return gaps


def gap_lines(gaps: list[Gap]) -> Iterator[str]:
    if gaps:
        yield "\nWhat the caps change, with no noise:"
    for gap in gaps:
        line = f"  {gap['statistic']}: max_weight = {gap['max_weight']:,} leaves {gap['kept']:.1%} of the rows' weight"
        if "weighting_rank_error" in gap:
            line += f". In the typical region that moves the quantiles by {gap['weighting_rank_error']:.1f} points"
        if shift := gap.get("weighting_median_shift"):
            line += f", and the median is {abs(shift):.1%} too {'low' if shift < 0 else 'high'}"
        if shift := gap.get("weighting_shift"):
            line += f". In the typical region the figure is {abs(shift):.1%} too {'low' if shift < 0 else 'high'}"
        yield f"{line}."
    if notable := [gap["statistic"] for gap in gaps if _is_notable(gap)]:
        yield f'No ε removes that. For {", ".join(notable)}, max_weight = "auto" may come closer to the plain figure.'


def _capped(plan: Plan) -> list[AnyStatistic]:
    weighed = plan.release.statistics if plan.release.weighs_rows else ()
    return [each for each in weighed if not (each.chooses_cap or each.sees_whole_units or each.ignores_max_weight)]


def _plain(statistic: AnyStatistic) -> AnyStatistic:
    return statistic.model_copy(update={"name": f"{statistic.name}@plain", "max_weight": UNWEIGHTED})


def _summary(statistic: AnyStatistic, facts: list[dict[str, float]]) -> Gap:
    """The weight of all regions together, and the median region's shifts."""
    kept = sum(each["weight"] for each in facts) / sum(each["rows"] for each in facts)
    known = {key: [each[key] for each in facts if np.isfinite(each.get(key, np.nan))] for key in _OF_THE_MEDIAN}
    shifts = {key: float(np.median(values)) for key, values in known.items() if values}
    return {"statistic": statistic.name, "max_weight": statistic.max_weight, "kept": kept} | shifts


def _is_notable(gap: Gap) -> bool:
    if "weighting_rank_error" in gap:
        return bool(gap["weighting_rank_error"] > _NOTABLE_POINTS)
    if "weighting_shift" in gap:
        return bool(abs(gap["weighting_shift"]) > _NOTABLE_LOSS)
    return bool(gap["kept"] < 1 - _NOTABLE_LOSS)
