"""A study's plan and its places in the store, all of which lie under `private/`."""

from fractions import Fraction
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from veilmark_engine.accounting import Budget
from veilmark_store.objects import Objects
from veilmark_store.records import Record
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.auto import AutoCap, ScaledCap, cap_label
from veilmark_store.spec.fields import Exact
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic

NOTICE = "NOT PRIVATE. This study compares draws with true values. It is for the steward alone: do not share it."
STUDIES = "private/studies"
PAGE, FIGURES, ACCURACY = "study.html", "figures.json", "accuracy"  # the parts that the last task makes
UNWEIGHTED = 10**9  # a max_weight that leaves every row whole

_SCALED_CAPS = 2  # a study of a spec that weighs tries so many of its largest caps with large_units = "scale"
_ACCURACY_FOLDER = "private/stand-in-accuracy"


class StudyFolder:
    def __init__(self, objects: Objects, release: str, study: str) -> None:
        self.objects, self.key = objects, f"{STUDIES}/{release}/{study}"
        self.workspace = Workspace(objects, f"{self.key}/scratch")
        self.plan_key = f"{self.workspace.folder}/plan/plan.json"
        self.pins_key = f"{self.workspace.folder}/pins.json"

    def is_under_way(self) -> bool:
        return self.objects.exists(self.plan_key)

    def sweep(self) -> None:
        """Delete the study's scratch. The plan goes first, so that a task that ends meanwhile knows to sweep again."""
        self.objects.sweep(self.plan_key.rpartition("/")[0])
        self.workspace.sweep()


class StudyPlan(Record):
    notice: str = NOTICE
    plan: Plan  # of the release that is studied; its id is the study's
    stand_in: bool
    epsilon: tuple[Exact, ...]  # each is a whole tier's, as in a spec
    focus: Exact  # the one at which single draws are shown and other weights are tried
    runs: int
    target_accuracy: float
    statistic_names: tuple[str, ...]
    regions: tuple[int, ...] | None  # positions in the map, where not all are studied
    methods: tuple[str, ...]
    max_weights: tuple[int, ...]
    held_out: tuple[str, ...]

    @property
    def statistics(self) -> list[AnyStatistic]:
        return [each for each in self.plan.release.statistics if each.name in self.statistic_names]

    @cached_property
    def batches(self) -> dict[str, list[int]]:
        """The positions of the studied regions in each batch that has any."""
        chosen = set(range(len(self.plan.region_map.regions)) if self.regions is None else self.regions)
        members = {
            batch: [at for at in span if at in chosen] for batch, span in self.plan.levels[FINEST].batches.items()
        }
        return {batch: regions for batch, regions in members.items() if regions}

    @property
    def calibrate_tasks(self) -> list[str]:
        variants = [self.weighed(each, cap) for each in self.statistics for cap in self.weights_of(each)]
        return [
            f"calibrate-{step}"
            for step in range(len(self.epsilon))
            if any(map(self.plan.release.calibration_share, variants))
        ]

    @property
    def trial_tasks(self) -> list[str]:
        return [f"trial-{step}-{batch}" for step in range(len(self.epsilon)) for batch in self.batches]

    @cached_property
    def scan_plan(self) -> Plan:
        """The plan to prepare: each statistic under each cap that is tried and under none, so one scan serves all."""
        weighed = [self.weighed(each, cap) for each in self.statistics for cap in (*self.weights_of(each), UNWEIGHTED)]
        statistics = tuple({each.name: each for each in weighed}.values())
        release = self.plan.release.model_copy(update={"statistics": statistics})
        return self.plan.model_copy(update={"release": release})

    def weighed(self, statistic: AnyStatistic, max_weight: int) -> AnyStatistic:
        """The statistic of `scan_plan` that has this weight."""
        max_weight = statistic.max_weight if self.plan.release.dataset.one_row_per_unit else max_weight
        name = f"{statistic.name}@{cap_label(max_weight)}"
        return statistic.model_copy(update={"name": name, "max_weight": max_weight})

    def weights_of(self, statistic: AnyStatistic) -> list[int]:
        """The caps to try: the spec's own first, and last those for the other choice of `large_units`."""
        caps, scaled = [statistic.max_weight], [ScaledCap(cap) for cap in self.max_weights]
        if statistic.scales_noise:
            caps += [*scaled, AutoCap(1), int(statistic.max_weight)]
        elif self.plan.release.weighs_rows:
            caps += self.max_weights if not statistic.ignores_max_weight else ()
            caps += scaled[-_SCALED_CAPS:] if statistic.guarantee == "pure" else ()
        return list({cap_label(cap): cap for cap in caps}.values())

    def methods_of(self, statistic: AnyStatistic) -> list[str]:
        """The methods to try, with the spec's own first."""
        offered = statistic.study_methods
        return list(dict.fromkeys([offered[0], *(method for method in self.methods if method in offered)]))

    def variants(self, statistic: AnyStatistic, epsilon: Fraction) -> list[tuple[str, AnyStatistic]]:
        """What is drawn at this ε, by method: each method at the spec's weight and, at the focus, each other weight."""
        methods, weights = self.methods_of(statistic), self.weights_of(statistic)
        tried = [(method, weights[0]) for method in methods]
        tried += [(methods[0], weight) for weight in weights[1:] if epsilon == self.focus]
        return [(method, self._variant(statistic, method, weight)) for method, weight in tried]

    def budget(self, variant: AnyStatistic, epsilon: Fraction) -> Budget:
        """The statistic's budget at this ε, as in a run: statistics that are not studied still take their share."""
        return self.plan.release.budget_for(epsilon, variant)

    def _variant(self, statistic: AnyStatistic, method: str, max_weight: int) -> AnyStatistic:
        keys = statistic.keys_for_study(method, self.held_out)
        return type(statistic).model_validate(keys | {"max_weight": max_weight})


class Accuracy(BaseModel):
    """One measure of the spec's own method against the truth, over all the regions of stand-in data."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    release: str
    statistic: str
    epsilon: Exact
    measure: str
    value: float


class StandInAccuracy(Record):
    notice: str = "NOT PRIVATE. These figures compare draws with the true values of stand-in data."
    figures: list[Accuracy]

    @staticmethod
    def key(release: str, study: str) -> str:
        return f"{_ACCURACY_FOLDER}/{release}/{study}.json"


def stand_in_accuracy(objects: Objects) -> list[Accuracy]:
    """The figures of each release's latest study on stand-in data. A study of real data leaves none."""
    # A study's id begins with its time, so the last key of each release wins.
    latest = list({key.rpartition("/")[0]: key for key in objects.keys(_ACCURACY_FOLDER)}.values())
    records = map(StandInAccuracy.decode, objects.read_many(latest), latest)
    return [figure for record in records for figure in record.figures]
