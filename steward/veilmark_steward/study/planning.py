"""From what the steward asks of a study to its plan. What cannot be studied is refused before any row is read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction

from pydantic import ValidationError

from veilmark_store.errors import BadInput
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.release import MAX_EPSILON, MIN_EPSILON
from veilmark_store.studies import StudyPlan

MAX_GRID = 50
MAX_RUNS = 1000
MAX_WEIGHTS = 8
MAX_CASES = 500_000  # regions × values of ε × methods, over all statistics
MAX_CPU_HOURS = 24
DEFAULT_WEIGHTS = (1, 3, 10, 30)

_LARGEST_WEIGHT = 100_000
_BATCH_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Question:
    """What is left empty comes from the spec, or means all."""

    epsilon: tuple[Fraction, ...] = ()
    focus: Fraction | None = None
    runs: int = 30
    target_accuracy: float = 0.95
    statistics: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    max_weights: tuple[int, ...] = ()
    held_out: tuple[str, ...] = ()
    stand_in: str | None = None


def plan_study(plan: Plan, question: Question) -> StudyPlan:
    release = plan.release
    grid = question.epsilon or release.epsilon
    focus = min(grid, key=lambda each: abs(each - release.epsilon[0])) if question.focus is None else question.focus
    study = StudyPlan(
        plan=plan,
        stand_in=question.stand_in is not None,
        epsilon=_checked_grid({*grid, focus}),
        focus=focus,
        runs=question.runs,
        target_accuracy=_checked_target(question.target_accuracy),
        statistic_names=question.statistics or tuple(each.name for each in release.statistics if each.study_methods),
        regions=_positions(plan, question.regions),
        methods=question.methods,
        max_weights=tuple(sorted(set(question.max_weights or DEFAULT_WEIGHTS))),
        held_out=question.held_out,
    )
    _check_names(study)
    _check_weights(study, question)
    _check_size(study)
    return study.model_copy(update={"plan": plan.model_copy(update={"batch_size": _batch_size(study)})})


def draw_count(study: StudyPlan) -> int:
    """How many draws the study makes if every region has rows."""
    variants = sum(len(study.variants(each, epsilon)) for each in study.statistics for epsilon in study.epsilon)
    return variants * study.runs * _region_count(study)


def _cpu_seconds(study: StudyPlan) -> float:
    """A rough cost of all the draws, from the spec alone."""
    return sum(_seconds_per_region(study, epsilon) for epsilon in study.epsilon) * _region_count(study)


def _checked_grid(grid: set[Fraction]) -> tuple[Fraction, ...]:
    if len(grid) > MAX_GRID:
        raise BadInput(f"the grid has {len(grid):,} values of ε; the limit is {MAX_GRID}")
    if not all(MIN_EPSILON <= epsilon <= MAX_EPSILON for epsilon in grid):
        raise BadInput("each ε must lie between 0.000001 and 1e12")
    return tuple(sorted(grid))


def _checked_target(target: float) -> float:
    if not 0 < target < 1:
        raise BadInput("the target accuracy lies between 0 and 1, such as 0.95 for 95%")
    return target


def _positions(plan: Plan, regions: tuple[str, ...]) -> tuple[int, ...] | None:
    position = {canonical(region): number for number, region in enumerate(plan.region_map.regions)}
    _check_among("region", map(canonical, regions), position)
    return tuple(sorted({position[canonical(region)] for region in regions})) or None


def _check_names(study: StudyPlan) -> None:
    statistics = study.plan.release.statistics
    if not study.statistic_names:
        raise BadInput(f"a study cannot measure a statistic of the kind {statistics[0].kind}")
    _check_among("statistic", study.statistic_names, [each.name for each in statistics if each.study_methods])
    _check_among("query", study.held_out, [name for each in study.statistics for name in each.query_names])
    _check_among(
        "method", study.methods, dict.fromkeys(name for each in study.statistics for name in each.study_methods)
    )


def _check_among(noun: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            listed = ", ".join(list(known)[:12]) + (", ..." if len(known) > 12 else "")
            raise BadInput(f"there is no {noun} {name!r} to study here; there is {listed or 'none'}")


def _check_weights(study: StudyPlan, question: Question) -> None:
    if question.max_weights and study.plan.release.dataset.one_row_per_unit:
        raise BadInput("max_weight is always 1 with one_row_per_unit, so there is no other to try")
    if len(study.max_weights) > MAX_WEIGHTS or not all(1 <= each <= _LARGEST_WEIGHT for each in study.max_weights):
        raise BadInput(f"give at most {MAX_WEIGHTS} values of max_weight, each from 1 to {_LARGEST_WEIGHT:,}")


def _check_size(study: StudyPlan) -> None:
    if not 2 <= study.runs <= MAX_RUNS:
        raise BadInput(f"a study takes from 2 to {MAX_RUNS:,} runs")
    advice = "Give fewer values of ε or fewer runs, or choose with --statistic and --region"
    cases = _region_count(study) * len(study.epsilon) * sum(len(study.methods_of(each)) for each in study.statistics)
    if cases > MAX_CASES:
        raise BadInput(f"the study has {cases:,} cases of region, ε and method; the limit is {MAX_CASES:,}. {advice}")
    try:
        hours = _cpu_seconds(study) / 3600
    except ValidationError as invalid:
        cause = invalid.errors()[0]["msg"].removeprefix("Value error, ")
        raise BadInput(f"with these methods and held-out queries, {cause}") from None
    if hours > MAX_CPU_HOURS:
        raise BadInput(f"the study could take {hours:,.0f} hours of CPU; the limit is {MAX_CPU_HOURS}. {advice}")


def _region_count(study: StudyPlan) -> int:
    return len(study.regions or study.plan.region_map.regions)


def _seconds_per_region(study: StudyPlan, epsilon: Fraction) -> float:
    variants = (variant for statistic in study.statistics for _, variant in study.variants(statistic, epsilon))
    return study.runs * sum(variant.seconds_per_region() for variant in variants)


def _batch_size(study: StudyPlan) -> int:
    """How many regions share one of the study's tasks: never more than in a run."""
    return max(1, min(study.plan.batch_size, int(_BATCH_SECONDS / _seconds_per_region(study, study.focus))))
