"""The one ε that a study recommends for a whole release, or why there is none."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from veilmark_worker.study.measures import measure, number

Figures = dict[str, Any]

_percent = measure("accuracy").text


def recommendation(statistics: dict[str, Figures], target: float) -> Figures:
    """The least ε that was tried from which every statistic that has an accuracy stays at the target.

    It is never interpolated, so the tables and charts show its measured errors. Each statistic is judged by the
    method in its spec.
    """
    needs = {name: _need(each) for name, each in statistics.items() if _has_accuracy(each)}
    goal = f"an accuracy of {_percent(target)}"
    if any(statistics[name]["regions_with_rows"] > 1 for name in needs):
        goal += " in the median region"
    epsilon = None
    if not needs:
        sentences = ["No ε is recommended, because no statistic here has an accuracy. Choose one by the errors below."]
    elif short := [name for name, need in needs.items() if need is None]:
        sentences = [f"No ε that was tried gives {goal}."]
        sentences += [sentence for name in short for sentence in _obstacle(name, statistics[name], target)]
    else:
        neediest = max(needs, key=lambda name: Fraction(needs[name] or 0))
        epsilon = needs[neediest]
        sentences = [f"Use ε = {epsilon} for the tier. It is the least that was tried that gives {goal}."]
        if len(needs) > 1:
            sentences.append(f"It does so for {', '.join(needs)}; {neediest} needs the most.")
    if needs and (others := [name for name in statistics if name not in needs]):
        sentences.append(f"No accuracy is defined for {', '.join(others)}, so see the errors below.")
    return {"epsilon": epsilon, "sentences": sentences}


def _own_cases(statistic: Figures) -> list[Figures]:
    return [case for case in statistic["overall"] if case["method"] == statistic["methods"][0]]


def _has_accuracy(statistic: Figures) -> bool:
    return any(case.get("accuracy") is not None for case in _own_cases(statistic))


def _need(statistic: Figures) -> str | None:
    overall: dict[str, str | None] = {
        each["method"]: each["epsilon"] for each in statistic["targets"] if each["region"] is None
    }
    return overall[statistic["methods"][0]]


def _obstacle(name: str, statistic: Figures, target: float) -> Iterator[str]:
    """Whether weighting or noise keeps a statistic from the target, and what would help."""

    def shift(case: Figures) -> float:
        return abs(case.get("weighting_median_shift") or case.get("weighting_shift") or 0)

    last, allowed = _own_cases(statistic)[-1], 1 - target
    if shift(last) < allowed:
        # The noise falls about as 1 / ε, and the shift from weighting stays.
        factor = (1 - last["accuracy"] - shift(last)) / (allowed - shift(last))
        yield f"Noise holds {name} to {_percent(max(0, last['accuracy']))} at ε = {last['epsilon']}."
        yield f"Try an ε about {number(max(factor, 1.1), 2)} times that, larger regions, or a larger share for it."
        return
    yield f"Weighting alone moves {name} by {_percent(shift(last))}, and no ε removes that."
    if caps := [case["max_weight"] for case in statistic["weighting"] if shift(case) < allowed]:
        yield f"With max_weight = {caps[0]} the move is small enough, so study the release again with that."
    else:
        yield 'No cap that was tried is enough. Try larger ones with --max-weight, or large_units = "scale".'
