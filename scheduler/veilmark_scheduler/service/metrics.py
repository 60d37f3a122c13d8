"""Prometheus metrics, computed from stored records, so that a restart loses none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.overview import Overview, Queue, overview, queue_of
from veilmark_store.records import now
from veilmark_store.runs.events import Finished
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.status import RunStatus, State
from veilmark_store.spec.fields import decimal_text

_RUN_BUCKETS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, float("inf"))
_TIER = "release statistic epsilon"


class Metrics(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        state = overview(self._scheduler, fresh=False)
        runs: dict[str, list[RunStatus]] = {name: [] for name in self._scheduler.catalog.held}
        for status in state.runs:
            runs.setdefault(status.run.release, []).append(status)
        yield from _service(self._scheduler, state, queue_of(self._scheduler))
        yield from _runs(runs)
        yield from _delays(list(runs), self._scheduler.delays())
        yield from _timings({name: [each.finished for each in runs[name] if each.finished] for name in runs})
        yield from _budgets(self._scheduler, state)
        yield from _accuracy(state)


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, Any]) -> Metric:
    """`values` is keyed by one label's value or by a tuple of them. None leaves a series out."""
    family = GaugeMetricFamily(f"veilmark_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        if value is not None:
            family.add_metric(key if isinstance(key, tuple) else [key], float(value))
    return family


def _service(scheduler: Scheduler, state: Overview, queue: Queue | None) -> Iterator[Metric]:
    for name, meaning, value in (
        ("store_up", "1 if the store answers. At 0, its figures are the last known.", not state.store_troubles),
        ("redis_up", "1 if Redis answers.", queue is not None),
        ("workers", "Workers with a recent heartbeat.", queue and queue.workers),
        ("queue_depth", "Tasks that wait for a worker.", queue and queue.depth),
        ("queue_age_seconds", "How long the oldest of them has waited.", queue and queue.age),
        ("oldest_task_seconds", "How long the longest running task has run.", queue and queue.oldest_task),
        ("damaged_records", "Runs, manifests and ledgers that cannot be read.", len(state.damaged)),
        ("webhooks_failing", "Runs whose webhook could not be told yet.", len(scheduler.announcer.failing)),
    ):
        yield _gauge(name, meaning, "", {(): value})
    catalog = scheduler.catalog
    yield _gauge("specs", "Spec files.", "state", {"held": len(catalog.held), "refused": len(catalog.problems)})


def _runs(runs: dict[str, list[RunStatus]]) -> Iterator[Metric]:
    def by_release(name: str, meaning: str, states: Iterable[str], measure: Any) -> Metric:
        chosen = {release: [each for each in runs[release] if each.state in states] for release in runs}
        return _gauge(name, meaning, "release", {release: measure(chosen[release]) for release in runs})

    def latest(found: list[RunStatus]) -> float | None:
        return max((each.since.timestamp() for each in found), default=None)

    def oldest_age(found: list[RunStatus]) -> float:
        return max(((now() - each.since).total_seconds() for each in found), default=0)

    counts = Counter((name, each.state) for name in runs for each in runs[name])
    every = {(name, state): counts[name, state] for name in runs for state in get_args(State)}
    yield _gauge("runs", "Runs, by state.", "release state", every)
    yield by_release(
        "overdue_periods",
        "Periods whose input is overdue.",
        ["overdue"],
        lambda found: len({each.run.period for each in found}),
    )
    yield by_release("last_publication_timestamp_seconds", "When a run was last published.", ["published"], latest)
    yield by_release("last_failure_timestamp_seconds", "The latest failure that still stands.", ["failed"], latest)
    yield by_release(
        "active_run_age_seconds", "The age of the oldest queued or running run.", ["queued", "running"], oldest_age
    )


def _delays(releases: list[str], delays: dict[RunId, float]) -> Iterator[Metric]:
    seconds = {name: [delays[run] for run in delays if run.release == name] for name in releases}
    counts = {name: len(each) for name, each in seconds.items()}
    longest = {name: max(each, default=0) for name, each in seconds.items()}
    yield _gauge("delayed_runs", "Runs that are held up by their surroundings or by a pause.", "release", counts)
    yield _gauge("run_delay_seconds", "How long the longest of them has been held up.", "release", longest)


def _timings(finished: dict[str, list[Finished]]) -> Iterator[Metric]:
    runs = HistogramMetricFamily("veilmark_run_duration_seconds", "From plan to publication.", labels=["release"])
    tasks = SummaryMetricFamily("veilmark_task_duration_seconds", "Published runs' tasks.", labels=["release", "stage"])
    retries = CounterMetricFamily("veilmark_task_retries", "Published runs' repeated attempts.", labels=["release"])
    for name, records in finished.items():
        seconds = [record.seconds for record in records]
        buckets = [(floatToGoString(limit), sum(each <= limit for each in seconds)) for limit in _RUN_BUCKETS]  # type: ignore[no-untyped-call]
        runs.add_metric([name], buckets, sum(seconds))
        retries.add_metric([name], sum(record.retries for record in records))
        totals: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        for record in records:
            for stage, count in record.task_counts.items():
                totals[stage][0] += count
                totals[stage][1] += record.task_seconds[stage]
        for stage, (number, total) in totals.items():
            tasks.add_metric([name, stage], int(number), total)
    yield from (runs, tasks, retries)


def _budgets(scheduler: Scheduler, state: Overview) -> Iterator[Metric]:
    for name, key, meaning in (
        ("budget", "budget", "The dataset's budget."),
        ("budget_spent", "spent", "What counts against it; with month budgets, the busiest month."),
        ("budget_remaining", "remaining", "What is left, the reserve included."),
        ("budget_reserve", "reserve", "The part that scheduled runs cannot spend."),
        ("lifetime_spent", "lifetime", "A unit's total over all runs."),
    ):
        values = {(dataset, each["budget_scope"]): each[key] for dataset, each in state.budgets.items()}
        yield _gauge(f"{name}_epsilon", meaning, "dataset scope", values)
    spent = {
        (name, release): each["releases"][release]
        for name, each in state.budgets.items()
        for release in each["releases"]
    }
    yield _gauge("release_spent_epsilon", "What the release has been charged.", "dataset release", spent)
    releases = [held.release for held in scheduler.catalog.held.values()]
    costs = {(release.dataset.name, release.name): sum(release.epsilon) for release in releases}
    yield _gauge("release_cost_epsilon", "The sum of the tiers of one run.", "dataset release", costs)


def _accuracy(state: Overview) -> Iterator[Metric]:
    tiers = {
        (release, each.statistic, decimal_text(each.epsilon)): each
        for release, manifest in state.latest.items()
        for each in manifest.accuracy
    }
    for name, key, meaning in (
        ("margin_median", "median_margin", "The median margin in the newest published run."),
        ("margin_max", "max_margin", "The largest margin in the newest published run."),
        ("regions_withheld_ratio", "withheld_share", "The share of its regions with a value withheld."),
    ):
        yield _gauge(name, meaning, _TIER, {labels: getattr(each, key) for labels, each in tiers.items()})
    found = {labels: each.calibration for labels, each in tiers.items() if each.calibration}
    for name, key, meaning in (
        ("max_weight", "cap", "The cap in the newest published run, where a first round chose or measured it."),
        ("weight_kept_ratio", "kept", "The estimated share of all the weight that this cap leaves."),
        ("large_units_dominate", "dominated", "1 if its figures are probably far from the plain ones for that reason."),
    ):
        yield _gauge(name, meaning, _TIER, {labels: getattr(each, key) for labels, each in found.items()})
    errors = {
        (each.release, each.statistic, decimal_text(each.epsilon), each.measure): each.value for each in state.studies
    }
    yield _gauge("study_error", "Error against the truth, on stand-in data.", f"{_TIER} measure", errors)
