"""A case's two datasets: written as files, prepared once by the real code, and then drawn from at will."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from veilmark_engine.audit import Draws
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.curator import Curator
from veilmark_engine.weights import Floats, Histogram
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_steward.audit.cases import Case
from veilmark_steward.audit.faults import budget_to_draw, spec_to_prepare, statistic_to_weigh
from veilmark_steward.audit.kinds import calibration, features
from veilmark_steward.check.dry_run import prepare_here
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import Release
from veilmark_store.spec.load import parse_spec
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.prepare.pooled import read_pooled

_FILES = 2
_REGIONS_AT_ONCE = 2000


@dataclass(frozen=True)
class Prepared:
    case: Case
    fault: str | None
    plan: Plan
    histograms: dict[tuple[str, str], list[Histogram]]  # by statistic and batch
    pooled: Pooled  # what the first round reads of the first statistic

    @classmethod
    def of(cls, case: Case, fault: str | None, *, with_unit: bool) -> "Prepared":
        with tempfile.TemporaryDirectory(prefix="veilmark-audit-") as name:
            folder, spec = Path(name), _spec(case)
            _write(_dataset(case, with_unit), folder / "data")
            plan, _ = _planned(parse_spec(spec, folder), case)
            weighing, pins = _planned(parse_spec(spec_to_prepare(spec, fault), folder), case)
            workspace = Workspace(open_objects(str(folder / "store")), "scratch")
            prepare_here(weighing, pins, workspace)
            notes = workspace.done(weighing.histogram_tasks)
            histograms = {
                (statistic.name, batch): read_histograms(
                    workspace, notes, plan, statistic_to_weigh(statistic, fault), batch
                )
                for statistic in _calibrated(plan, case)
                for batch in plan.batches
            }
            pooled = read_pooled(workspace, notes, plan.release.statistics[0])
        return cls(case, fault, plan, histograms, pooled)

    def draws(self, count: int) -> Draws:
        """The features of all that `count` independent runs would publish, in every tier, statistic and region."""
        if self.plan.calibrated and self.case.chosen is None:
            return [self._first_round(count)]
        step = max(1, _REGIONS_AT_ONCE // self.case.regions)
        sizes = [min(step, count - done) for done in range(0, count, step)]
        return [
            np.concatenate([self._draw(tier, statistic, batch, size) for size in sizes])
            for tier in range(len(self.plan.amounts))
            for statistic in _calibrated(self.plan, self.case)
            for batch in self.plan.batches
        ]

    def _first_round(self, count: int) -> Floats:
        """Draw the first round's noisy measurements `count` times, with the tier's whole budget.

        They reveal more than the cap that is chosen from them.
        """
        release, statistic = self.plan.release, self.plan.release.statistics[0]
        budget = budget_to_draw(statistic.first_round_budget(release.tier_budget(release.epsilon[0])), self.fault)
        if step := self.case.step:
            return np.array([[np.ravel(step(Curator(self.pooled, budget), statistic))] for _ in range(count)])
        return np.array([[calibration.features(statistic, self.pooled, budget)] for _ in range(count)])

    def _draw(self, tier: int, statistic: AnyStatistic, batch: str, count: int) -> Floats:
        """The features of `count` runs' draws.

        Regions are independent, so one call draws that many copies of a batch.
        """
        histograms = self.histograms[statistic.name, batch]
        budget = budget_to_draw(self.plan.budget(tier, statistic, batch), self.fault)
        table = kind_of(statistic, Earlier(calibration=self.case.chosen)).draw(histograms * count, budget)[
            self.case.table
        ]
        return features(self.case, statistic, table, count * len(histograms)).reshape(count, len(histograms), -1)


def _calibrated(plan: Plan, case: Case) -> list[AnyStatistic]:
    return [statistic.with_calibration(case.chosen) for statistic in plan.release.statistics]


def _spec(case: Case) -> dict[str, Any]:
    dataset = {"name": "generated", "path": "data", "unit": "unit", "budget": sum(case.tiers), "delta": case.delta}
    return {
        "name": "audit",
        "epsilon": case.tiers,
        "dataset": dataset | {"allow_random_dp": not case.is_exact, "large_units": case.large_units},
        "regions": {"column": "region", "values": list(range(case.regions))},
        "statistic": [{"name": f"statistic_{number}", **each} for number, each in enumerate(case.statistics)],
    }


def _planned(release: Release, case: Case) -> tuple[Plan, Pins]:
    """The case's plan, with all regions in one batch. A large unit is scanned by file and shuffled, as at scale."""
    run = RunId(release.name, "all")
    plan, pins = draft_plan(release, run, find_input(release, run.period).files)
    plan = plan.model_copy(update={"batch_size": case.regions})
    if case.own is None and case.rows * case.regions <= release.statistics[0].max_weight:
        return plan, pins
    groups = [[file] for group in pins.groups for file in group]
    return plan.model_copy(update={"scans": len(groups), "buckets": 2}), Pins(groups=groups)


def _dataset(case: Case, with_unit: bool) -> pa.Table:
    """The case's rows, with or without the unit. A few rows in an undeclared region keep any file from being empty."""
    if case.own is not None:
        panel = pa.concat_tables([pa.table(case.others), *[pa.table(case.own)] * with_unit])
        return panel.append_column("region", pa.repeat(0, len(panel)))
    others, rows = len(next(iter(case.others.values()))), case.rows if with_unit else 0

    def in_every_region(of_others: NDArray[Any], of_unit: float) -> NDArray[Any]:
        one_region = np.append(of_others, np.full(rows, of_unit, of_others.dtype))
        return np.pad(np.tile(one_region, case.regions), (0, _FILES))

    region = np.append(np.repeat(np.arange(case.regions), others + rows), np.full(_FILES, -1))
    agent, is_unit = np.arange(1, len(region) + 1), in_every_region(np.zeros(others, bool), True)
    keys = {"unit": np.where(is_unit, 0, agent), "unit_and_region": np.where(is_unit, -1 - region, agent)}
    facts = {name: in_every_region(each, case.value if name == "value" else 0) for name, each in case.others.items()}
    return pa.table({"region": region, "agent": agent, **keys, **facts})


def _write(dataset: pa.Table, folder: Path) -> None:
    folder.mkdir()
    for number in range(_FILES):
        pq.write_table(dataset.take(np.arange(number, len(dataset), _FILES)), folder / f"part-{number}.parquet")
