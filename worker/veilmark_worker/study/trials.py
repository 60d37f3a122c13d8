"""One ε in one batch of regions: many draws of each variant, reduced to means and their standard errors."""

import json
import math
from fractions import Fraction
from typing import Any

from veilmark_store.runs.workspace import Output, Workspace
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.studies import UNWEIGHTED, StudyPlan
from veilmark_worker.kinds import kind_of
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.study.comparison import Truth


class Laboratory:
    """A study whose rows have been prepared."""

    def __init__(self, study: StudyPlan, workspace: Workspace) -> None:
        self.study, self.workspace = study, workspace
        self._notes = workspace.done(study.plan.histogram_tasks)

    def trial_task(self, epsilon: Fraction, batch: str, output: Output) -> None:
        for statistic in self.study.statistics:
            cases = []
            for method, variant in self.study.variants(statistic, epsilon):
                comparison, budget = kind_of(statistic).comparison(variant), self.study.budget(variant, epsilon)
                for region, truth in self.truths(variant, batch).items():
                    case = {"region": region, "method": method, "max_weight": variant.max_weight}
                    case |= {"epsilon": decimal_text(epsilon), "rows": truth.rows, "weight": truth.weight}
                    errors = comparison.errors(truth, budget, self.study.runs)
                    cases.append(case | comparison.facts(truth, budget) | _reduced(errors))
            output.add(statistic.name, json.dumps(cases).encode())

    def truths(self, variant: AnyStatistic, batch: str) -> dict[int, Truth]:
        """By group: a region and its breakdown. A group with no rows has no truth to compare with."""
        plan = self.study.scan_plan
        weighted, plain = (
            read_histograms(self.workspace, self._notes, plan, self.study.weighed(variant, cap), batch)
            for cap in (variant.max_weight, UNWEIGHTED)
        )
        truths = zip(plan.groups(variant, batch), map(Truth, weighted, plain), strict=True)
        studied, breakdowns = set(self.study.batches[batch]), len(variant.breakdowns)
        return {group: truth for group, truth in truths if group // breakdowns in studied and truth.weight}

    def example(self, statistic: AnyStatistic, region: int) -> dict[str, Any]:
        """The truth of one region, and fresh draws of each method at the focus."""
        study = self.study
        truth = self.truths(statistic, str(region // len(statistic.breakdowns) // study.plan.batch_size))[region]
        variants = [
            each for each in study.variants(statistic, study.focus) if each[1].max_weight == statistic.max_weight
        ]
        drawn = {
            method: kind_of(statistic).comparison(variant).drawn_example(truth, study.budget(variant, study.focus))
            for method, variant in variants
        }
        return kind_of(statistic).comparison(variants[0][1]).true_example(truth) | {"methods": drawn}


def _reduced(errors: dict[str, Any]) -> dict[str, float]:
    means = {measure: float(runs.mean()) for measure, runs in errors.items()}
    return means | {f"{measure}/se": float(runs.std(ddof=1)) / math.sqrt(len(runs)) for measure, runs in errors.items()}
