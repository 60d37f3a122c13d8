"""Two attacks on the mean sales volume of five brokerages: first on plain answers, then on Veilmark.

The example is that of Eads, Tran and Wong, "A Differential Privacy Algorithm for Real Estate Brokerage Transaction
Data" (2020). B wants E's volume, and may ask for the mean of all five and the mean without E.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_scheduler.reconciler import Observer, Reconciler
from veilmark_steward.run.driving import poll
from veilmark_store.errors import OverBudget
from veilmark_store.ledger import Ledger
from veilmark_store.objects import Objects, open_objects
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.tasks import Task, Trouble
from veilmark_store.spec import Release
from veilmark_store.spec.load import parse_spec
from veilmark_worker.tasks import perform

VOLUMES = {"A": 23_512, "B": 76_543, "C": 33_876, "D": 56_899, "E": 71_432}
TARGET = "E"
BUDGET = 5  # for runs of ε = 1
REPEATS = 20

_WITHOUT_TARGET = [name for name in VOLUMES if name != TARGET]
_HIGHEST, _BAND = 100_000, 1000
_AVERAGED = (1, 10, 100, 1000, 10_000, 100_000)


@dataclass(frozen=True)
class Differencing:
    mean_of_all: float
    mean_without_target: float

    @property
    def estimate(self) -> float:
        return len(VOLUMES) * self.mean_of_all - len(_WITHOUT_TARGET) * self.mean_without_target


@dataclass(frozen=True)
class Defence:
    """What the attacker got from a real store."""

    distinct_answers: int  # to REPEATS requests for one period
    spent_on_repeats: Fraction
    estimates: list[float]  # one for each period that was published
    spent: Fraction
    refusal: str | None  # of the next period

    @property
    def held(self) -> bool:
        return self.distinct_answers == 1 and self.spent_on_repeats == 1 and len(self.estimates) == BUDGET


def differencing() -> Differencing:
    return Differencing(fmean(VOLUMES.values()), fmean(VOLUMES[name] for name in _WITHOUT_TARGET))


def averaging() -> dict[int, float]:
    """The estimate after so many pairs of questions, where each pair gets fresh Laplace noise for ε = 1."""

    def noisy_means(names: Sequence[str]) -> list[float]:
        totals = np.full(_AVERAGED[-1], sum(VOLUMES[name] for name in names))
        return list(noise.measure(totals, _HIGHEST, Budget(Fraction(1, 2))) / len(names))

    of_all, without = noisy_means(list(VOLUMES)), noisy_means(_WITHOUT_TARGET)
    return {pairs: Differencing(fmean(of_all[:pairs]), fmean(without[:pairs])).estimate for pairs in _AVERAGED}


def against_veilmark() -> Defence:
    """Ask for one period again and again, and then for new periods until the store refuses."""
    with tempfile.TemporaryDirectory(prefix="veilmark-audit-") as name:
        folder = Path(name)
        pq.write_table(
            pa.table({"brokerage": list(VOLUMES), "volume": list(VOLUMES.values())}), folder / "five.parquet"
        )
        release, objects = _release(folder), open_objects(str(folder / "store"))
        ledger = Ledger(objects, release.dataset.name)
        answers = [_ask(objects, release, "1") for _ in range(REPEATS)]
        spent_on_repeats, estimates, refusal = ledger.account().spent, [answers[0].estimate], None
        try:
            for period in range(2, 2 * BUDGET):
                estimates.append(_ask(objects, release, str(period)).estimate)
        except OverBudget as error:
            refusal = str(error)
        return Defence(len(set(answers)), spent_on_repeats, estimates, ledger.account().spent, refusal)


def _release(folder: Path) -> Release:
    """A release of the two totals, with and without the target, each as a query on a table of narrow bands.

    A mean of so few rows would be withheld, so the attacker divides each total by its known number of rows.
    """
    total = {"coefficients": {"volume": list(range(_BAND // 2, _HIGHEST, _BAND))}}
    bands = {"volume": {"edges": list(range(_BAND, _HIGHEST, _BAND))}}
    table = {"kind": "mwem", "columns": bands, "queries": {"total": total}, "max_weight": 1}
    statistics = [table | {"name": "all"}, table | {"name": "without", "where": {"brokerage": _WITHOUT_TARGET}}]
    dataset = {"name": "brokerages", "path": "five.parquet", "unit": "brokerage", "budget": BUDGET}
    return parse_spec({"name": "means", "epsilon": 1, "dataset": dataset, "statistic": statistics}, folder)


def _ask(objects: Objects, release: Release, period: str) -> Differencing:
    records, executor = RunRecords(objects, RunId(release.name, period)), _InThisProcess()
    request, _ = records.request("command", None)
    reconciler = Reconciler(records, Ledger(objects, release.dataset.name), release, request, executor, Observer())
    poll(reconciler.step, executor)
    published = Published.of(objects, records.run)
    of_all, without = (published.table(f"{each.name}.queries")["value"][0].as_py() for each in release.statistics)
    return Differencing(of_all / len(VOLUMES), without / len(_WITHOUT_TARGET))


class _InThisProcess:
    """An executor that no setting can point at a broker."""

    def __init__(self) -> None:
        self._troubles: dict[str, Trouble | None] = {}

    def active(self, tasks: Sequence[Task]) -> set[str]:
        return set()

    def send(self, task: Task) -> None:
        self._troubles[task.id] = perform(task)

    def trouble(self, task: Task) -> Trouble | None:
        return self._troubles.pop(task.id, None)

    def wait(self, seconds: float) -> None:
        pass
