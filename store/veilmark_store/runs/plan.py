"""A plan: everything public that a run's tasks need, fixed before any row is read."""

import math
from fractions import Fraction
from functools import cached_property

from veilmark_engine.accounting import Budget, epsilon_for
from veilmark_store.inputs.files import InputFile
from veilmark_store.ledger import Charge
from veilmark_store.records import Record
from veilmark_store.region_map import RegionMap
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.levels import Level
from veilmark_store.spec import Release
from veilmark_store.spec.fields import Exact
from veilmark_store.spec.regions import ALL, FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.statistic import Statistic


class Plan(Record):
    format: int = 2  # which has rounds, and stores box plots' rows unmerged
    id: str  # a salted hash of the rest, and of the pinned files
    run: RunId
    release: Release  # its settings alone
    region_map: RegionMap
    months: tuple[int, int] | None
    amounts: tuple[Exact, ...]  # each tier's ε or ρ, converted once so that every machine spends what was charged
    mechanisms: tuple[str, ...]
    scans: int
    buckets: int  # 0 where each scan holds whole units, and weighs them itself
    buckets_per_task: int = 1
    batch_size: int
    earlier: tuple[RunId, ...] = ()  # published runs of earlier periods whose DP output this run may use, latest first

    @cached_property
    def levels(self) -> dict[str, Level]:
        """Every level that any statistic draws, coarse to fine. That may include "all" without publishing it."""
        overall = [ALL] if any(ALL in self.release.level_shares(each) for each in self.release.statistics) else []
        return {
            name: Level(name, self.region_map, self.batch_size) for name in (*overall, *self.release.levels, FINEST)
        }

    def levels_of(self, statistic: Statistic) -> list[Level]:
        return [self.levels[name] for name in self.release.level_shares(statistic)]

    @cached_property
    def level_of_batch(self) -> dict[str, Level]:
        return {batch: level for level in self.levels.values() for batch in level.batches}

    @cached_property
    def batches(self) -> dict[str, range]:
        """The regions that each task draws, as positions in their level."""
        return {batch: level.batches[batch] for batch, level in self.level_of_batch.items()}

    def group_count(self, statistic: Statistic) -> int:
        """How many times one tier draws the statistic: for each breakdown, in each region of each level."""
        return len(statistic.breakdowns) * sum(len(level.regions) for level in self.levels_of(statistic))

    def finest_groups(self, statistic: Statistic) -> int:
        return len(statistic.breakdowns) * len(self.region_map.regions)

    def groups(self, statistic: Statistic, batch: str) -> range:
        """The groups of one batch, as positions in their level."""
        regions, breakdowns = self.batches[batch], len(statistic.breakdowns)
        return range(regions.start * breakdowns, regions.stop * breakdowns)

    @property
    def scan_tasks(self) -> list[str]:
        return [f"scan-{number}" for number in range(self.scans)]

    @property
    def weigh_tasks(self) -> list[str]:
        return list(self.buckets_by_task)

    @property
    def buckets_by_task(self) -> dict[str, range]:
        """The buckets of each weigh task, by the task's name.

        A task of several buckets is named by its first and last, so that an older worker refuses it and does not weigh
        one bucket alone.
        """
        if self.buckets_per_task == 1:
            return {f"weigh-{number}": range(number, number + 1) for number in range(self.buckets)}
        firsts = range(0, self.buckets, self.buckets_per_task)
        runs = (range(first, min(first + self.buckets_per_task, self.buckets)) for first in firsts)
        return {f"weigh-{run[0]}-{run[-1]}": run for run in runs}

    @property
    def histogram_tasks(self) -> list[str]:
        return self.weigh_tasks or self.scan_tasks

    @property
    def calibrated(self) -> list[AnyStatistic]:
        """The statistics that spend part of their budget in the first round."""
        return [each for each in self.release.statistics if self.release.calibration_share(each)]

    @property
    def calibrate_tasks(self) -> list[str]:
        return [f"calibrate-{tier}" for tier in range(len(self.amounts)) if self.calibrated]

    @property
    def rounds(self) -> list[list[str]]:
        """The tasks that draw noise. A round starts when the one before is done, and may use its stored output."""
        tiers = range(len(self.amounts))
        by_level = [
            [task for tier in tiers for task in self.level_tasks(tier, level)] for level in self.levels.values()
        ]
        if not any(statistic.uses_parents for statistic in self.release.statistics):
            by_level = [[task for tasks in by_level for task in tasks]]
        return [self.calibrate_tasks, *by_level] if self.calibrated else by_level

    @property
    def privatize_tasks(self) -> list[str]:
        return [task for tasks in self.rounds for task in tasks]

    def level_tasks(self, tier: int, level: Level) -> list[str]:
        return [f"privatize-{tier}-{batch}" for batch in level.batches]

    @property
    def task_count(self) -> int:
        return self.scans + len(self.weigh_tasks) + len(self.privatize_tasks) + 1

    @property
    def draw_seconds(self) -> float:
        """A rough cost of all the privatize tasks together."""
        per_tier = sum(each.seconds_per_region() * self.group_count(each) for each in self.release.statistics)
        return per_tier * len(self.amounts)

    def budget(self, tier: int, statistic: Statistic, batch: str) -> Budget:
        """What one statistic spends on one batch. All the batches of a level share that level's part."""
        return self._whole(tier).share(self.release.part_for(statistic, self.level_of_batch[batch].name))

    def finest_budget(self, tier: int, statistic: Statistic) -> Budget:
        return self._whole(tier).share(self.release.part_for(statistic, FINEST))

    def calibration_budget(self, tier: int, statistic: Statistic) -> Budget:
        """What one statistic spends in the first round. Its levels share the rest."""
        budget = self._whole(tier).share(self.release.share_of(statistic) * self.release.calibration_share(statistic))
        return statistic.first_round_budget(budget)

    def _whole(self, tier: int) -> Budget:
        return Budget(self.amounts[tier], zcdp=bool(self.release.dataset.delta))

    def charge(self, *, scheduled: bool, reason: str | None) -> Charge:
        epsilon, rho = sum(self.release.epsilon, Fraction(0)), None
        if delta := self.release.dataset.delta:
            rho = sum(self.amounts, Fraction(0))
            # Where ε is as small as δ, the tiers together lose more than the sum of their ε.
            if (together := epsilon_for(rho, delta)) > epsilon:
                epsilon = Fraction(math.ceil(together * 10**6), 10**6)
        return Charge(
            run=str(self.run),
            plan=self.id,
            epsilon=epsilon,
            rho=rho,
            months=self.months,
            guarantee=self.release.guarantee,
            mechanisms=self.mechanisms,
            max_weight=min(each.max_weight for each in self.release.statistics)
            if self.release.dataset.scales
            else None,
            scheduled=scheduled,
            reason=reason,
        )


class Pins(Record):
    """The files of each scan task. They are confidential, and stay under `private/`."""

    groups: list[list[InputFile]]

    @staticmethod
    def key(run: RunId, plan: str) -> str:
        return f"private/listings/{run}/{plan}.json"
