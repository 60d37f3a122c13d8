"""The first round of one tier: each statistic's cap and range, and its estimated gap, once for all regions."""

from dataclasses import replace

from pydantic import TypeAdapter

from veilmark_engine.calibration.result import Calibration
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier, Kind, LaterDraw
from veilmark_worker.past import from_pinned
from veilmark_worker.prepare.pooled import read_pooled

_STORED = TypeAdapter(dict[str, Calibration])
_PART = "calibrations"


def calibrate_task(plan: Plan, tier: int, workspace: Workspace, output: Output) -> None:
    notes, earlier = workspace.done(plan.histogram_tasks), _earlier_calibrations(plan, tier, workspace)
    calibrations = {}
    for statistic in plan.calibrated:
        previous, groups = earlier.get(statistic.name), plan.finest_groups(statistic)
        later = LaterDraw(plan.finest_budget(tier, statistic), groups, plan.release.weighs_rows, previous)
        calibrations[statistic.name] = kind_of(statistic).calibrate(
            read_pooled(workspace, notes, statistic),
            plan.calibration_budget(tier, statistic),
            later,
            previous.cap if previous else None,
        )
    output.add(_PART, _STORED.dump_json(calibrations))


def drawn_calibrations(plan: Plan, tier: int, workspace: Workspace) -> dict[str, Calibration]:
    """What the tier's first round chose, by statistic. Only the attempt that counts is read, so all tasks agree."""
    if not plan.calibrated:
        return {}
    (stored,) = workspace.pieces(workspace.done([plan.calibrate_tasks[tier]]), _PART)
    return _STORED.validate_json(stored)


def calibrated_kind(
    statistic: AnyStatistic, calibration: Calibration | None, earlier: Earlier | None = None
) -> Kind[AnyStatistic]:
    """The kind whose statistic has the chosen cap."""
    return kind_of(statistic.with_calibration(calibration), replace(earlier or Earlier(), calibration=calibration))


def _earlier_calibrations(plan: Plan, tier: int, workspace: Workspace) -> dict[str, Calibration]:
    """What the same tier chose in the latest run that the plan pins. Another tier's choice was paid for by others."""
    if not plan.earlier:
        return {}
    published = from_pinned(workspace.objects, plan.earlier[0], lambda run: run.manifest.accuracy) or []
    same_tier = (each for each in published if each.epsilon == plan.release.epsilon[tier])
    return {each.statistic: each.calibration for each in same_tier if each.calibration}
