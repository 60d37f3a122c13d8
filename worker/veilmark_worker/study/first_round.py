"""A study's first round. Each variant is calibrated as a run would be, and all its trials use a typical result."""

from fractions import Fraction

from pydantic import TypeAdapter

from veilmark_engine.calibration.result import Calibration
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_store.spec.auto import cap_label
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.studies import StudyPlan
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import LaterDraw
from veilmark_worker.prepare.pooled import read_pooled

_DRAWS = 5  # of a cap that the data choose; the trials use the middle one
_STORED = TypeAdapter(dict[str, Calibration])
_PART = "calibrations"


def calibrate_task(study: StudyPlan, epsilon: Fraction, workspace: Workspace, output: Output) -> None:
    release, notes, typical = study.plan.release, workspace.done(study.plan.histogram_tasks), {}
    for statistic in study.statistics:
        for method, variant in study.variants(statistic, epsilon):
            if share := release.calibration_share(variant):
                pooled = read_pooled(workspace, notes, study.weighed(variant, variant.max_weight))
                budget = variant.first_round_budget(
                    release.tier_budget(epsilon).share(release.share_of(variant) * share)
                )
                later = LaterDraw(
                    study.budget(variant, epsilon), study.plan.finest_groups(variant), release.weighs(variant)
                )
                count = _DRAWS if variant.chooses_cap or variant.ignores_max_weight else 1
                drawn = [kind_of(variant).calibrate(pooled, budget, later, None) for _ in range(count)]
                typical[variant_key(method, variant)] = sorted(drawn, key=lambda each: each.cap)[count // 2]
    output.add(_PART, _STORED.dump_json(typical))


def typical_calibrations(study: StudyPlan, epsilon: Fraction, workspace: Workspace) -> dict[str, Calibration]:
    """The stored result of the study's first round at this ε, by `variant_key`."""
    if not study.calibrate_tasks:
        return {}
    (stored,) = workspace.pieces(workspace.done([study.calibrate_tasks[study.epsilon.index(epsilon)]]), _PART)
    return _STORED.validate_json(stored)


def variant_key(method: str, variant: AnyStatistic) -> str:
    return f"{variant.name} {method} {cap_label(variant.max_weight)}"
