"""A plan: everything public that a run's tasks need, fixed before any row is read."""

import math
from fractions import Fraction
from functools import cached_property

from veilmark_engine.accounting import Budget, epsilon_for
from veilmark_store.inputs.listing import InputFile
from veilmark_store.ledger import Charge
from veilmark_store.records import Record
from veilmark_store.region_map import RegionMap
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release
from veilmark_store.spec.fields import Exact
from veilmark_store.spec.statistic import Statistic

ALL_REGIONS = "overall"  # the batch that holds the sum of all regions


class Plan(Record):
    id: str  # a salted hash of the rest, and of the pinned files
    run: RunId
    release: Release  # its settings alone
    region_map: RegionMap
    months: tuple[int, int] | None
    amounts: tuple[Exact, ...]  # each tier's ε or ρ, converted once so that every machine spends what was charged
    mechanisms: tuple[str, ...]
    scans: int
    buckets: int  # 0 where each scan holds whole units, and weighs them itself
    batch_size: int

    @cached_property
    def batches(self) -> dict[str, range]:
        """The positions of the regions that are drawn together."""
        count = len(self.region_map.regions)
        starts = range(0, count, self.batch_size)
        batches = {
            str(number): range(start, min(count, start + self.batch_size)) for number, start in enumerate(starts)
        }
        wants_overall = any(statistic.overall_fraction for statistic in self.release.statistics)
        return batches | ({ALL_REGIONS: range(1)} if wants_overall else {})

    @property
    def scan_tasks(self) -> list[str]:
        return [f"scan-{number}" for number in range(self.scans)]

    @property
    def weigh_tasks(self) -> list[str]:
        return [f"weigh-{number}" for number in range(self.buckets)]

    @property
    def histogram_tasks(self) -> list[str]:
        return self.weigh_tasks or self.scan_tasks

    @property
    def privatize_tasks(self) -> list[str]:
        return [task for tier in range(len(self.amounts)) for task in self.tier_tasks(tier)]

    def tier_tasks(self, tier: int) -> list[str]:
        return [f"privatize-{tier}-{batch}" for batch in self.batches]

    @property
    def task_count(self) -> int:
        return self.scans + self.buckets + len(self.privatize_tasks) + 1

    @property
    def draw_seconds(self) -> float:
        """A rough cost of all the privatize tasks together."""
        per_region = sum(statistic.seconds_per_region() for statistic in self.release.statistics)
        return per_region * len(self.region_map.regions) * len(self.amounts)

    def budget(self, tier: int, statistic: Statistic, batch: str) -> Budget:
        """What one statistic spends on one batch. The regions share one part; the all-regions figure has the rest."""
        part = statistic.overall_fraction if batch == ALL_REGIONS else 1 - statistic.overall_fraction
        whole = Budget(self.amounts[tier], zcdp=bool(self.release.dataset.delta))
        return whole.share(self.release.share_of(statistic) * part)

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
            scheduled=scheduled,
            reason=reason,
        )


class Pins(Record):
    """The files of each scan task. They are confidential, and stay under `private/`."""

    groups: list[list[InputFile]]

    @staticmethod
    def key(run: RunId, plan: str) -> str:
        return f"private/listings/{run}/{plan}.json"
