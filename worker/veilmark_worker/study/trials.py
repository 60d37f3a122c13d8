"""One ε in one batch of regions: many draws of each variant, reduced to means and their standard errors."""

import json
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from veilmark_store.runs.tally import Tally
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_store.spec.auto import ScaledCap, cap_label, cap_setting
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.studies import UNWEIGHTED, StudyPlan
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.study.comparison import Comparison, Truth
from veilmark_worker.study.first_round import typical_calibrations, variant_key


class PreparedStudy:
    """A study whose rows have been prepared."""

    def __init__(self, study: StudyPlan, workspace: Workspace) -> None:
        self.study, self.workspace = study, workspace
        self._notes = workspace.done(study.plan.histogram_tasks)

    def trial_task(self, epsilon: Fraction, batch: str, output: Output) -> None:
        for statistic in self.study.statistics:
            cases = []
            for method, variant, comparison in self._variants(statistic, epsilon):
                budget = self.study.budget(variant, epsilon)
                for region, truth in self.truths(variant, comparison, batch).items():
                    case = {"region": region, "method": method, "max_weight": cap_setting(variant.max_weight)}
                    case |= {"cap": variant.max_weight, "epsilon": decimal_text(epsilon)}
                    case |= {"large_units": "scale" if variant.scales_noise else "weigh"}
                    case |= {"rows": truth.rows, "weight": truth.weight}
                    errors = comparison.errors(truth, budget, self.study.runs)
                    cases.append(case | comparison.facts(truth, budget) | _reduced(errors))
            output.add(statistic.name, json.dumps(cases).encode())

    def truths(self, variant: AnyStatistic, comparison: Comparison, batch: str) -> dict[int, Truth]:
        """By group: a region and its breakdown. A group with no rows has no truth to compare with."""
        plan = self.study.scan_plan
        weighted, plain = (
            read_histograms(self.workspace, self._notes, plan, self.study.weighed(variant, cap), batch)
            for cap in (variant.max_weight, UNWEIGHTED)
        )
        truths = zip(plan.groups(variant, batch), map(comparison.truth, weighted, plain), strict=True)
        studied, breakdowns = set(self.study.batches[batch]), len(variant.breakdowns)
        return {group: truth for group, truth in truths if group // breakdowns in studied and truth.weight}

    def unit_sizes(self, statistic: AnyStatistic, max_weight: int) -> dict[int, int]:
        """How many units have each number of rows, as counted for a variant that scales its noise."""
        sizes = Tally.of(self.study.scan_plan.release, self._notes).unit_sizes
        return sizes[self.study.weighed(statistic, ScaledCap(max_weight)).name]

    def example(self, statistic: AnyStatistic, region: int) -> dict[str, Any]:
        """The truth of one region, and fresh draws of each method at the focus."""
        study, own, drawn = self.study, cap_label(statistic.max_weight), {}
        batch, truths = str(region // len(statistic.breakdowns) // study.plan.batch_size), []
        for method, variant, comparison in self._variants(statistic, study.focus):
            if cap_label(variant.max_weight) == own:
                truth = self.truths(variant, comparison, batch)[region]
                truths.append(comparison.true_example(truth))
                drawn[method] = comparison.drawn_example(truth, study.budget(variant, study.focus))
        return truths[0] | {"methods": drawn}

    def _variants(self, statistic: AnyStatistic, epsilon: Fraction) -> Iterator[tuple[str, AnyStatistic, Comparison]]:
        """Each variant's method, the variant at the cap that the first round chose, and its comparison."""
        calibrations = typical_calibrations(self.study, epsilon, self.workspace)
        for method, written in self.study.variants(statistic, epsilon):
            found = calibrations.get(variant_key(method, written))
            variant = written.with_calibration(found)
            yield method, variant, kind_of(statistic, Earlier(calibration=found)).comparison(variant)


def _reduced(errors: dict[str, Any]) -> dict[str, float]:
    means = {measure: float(runs.mean()) for measure, runs in errors.items()}
    return means | {f"{measure}/se": float(runs.std(ddof=1)) / math.sqrt(len(runs)) for measure, runs in errors.items()}
