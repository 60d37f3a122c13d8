"""What the specs that `veilmark mobility` writes tell the readers of their reports."""

from collections.abc import Sequence
from typing import Any

_DECILES = (
    "Employers are sorted into ten {groups} by their employer effect, which is how much more or less the same worker "
    "earns there: 1 pays least and 10 most."
)
_ORIGIN = "Origin 0 is non-employment: the worker had no job in the panel's year before."
_MATCH = (
    "A match effect is the part of a worker's log wage in one job that the worker, the employer, the year and the "
    "covariates do not explain. Above zero, the job pays more than expected: 0.1 is about 10% more."
)


def release_words(years: Sequence[int]) -> dict[str, str]:
    """`years` must be public, or bought. Without any, the report has only those that its run publishes."""
    if not years:
        return {"title": "Job mobility"}
    is_unbroken = len(years) == max(years) - min(years) + 1
    listed = f"each year from {min(years)} to {max(years)}" if is_unbroken else ", ".join(map(str, sorted(years)))
    return {
        "title": f"Job mobility, {min(years)} to {max(years)}",
        "description": f"The data cover {listed}. A job that is held in the first year does not count as new.",
    }


def transition_words(*, with_matches: bool) -> dict[str, Any]:
    """With matches the groups of employers are deciles, and without them the classes that were bought."""
    group, groups = ("decile", "deciles") if with_matches else ("class", "classes")
    ends = {"1": "1 (pays least)", "10": "10 (pays most)"}
    counted = "New jobs, by where the worker came from and went."
    words: dict[str, Any] = {
        "label": "New jobs",
        "description": " ".join([counted, _DECILES.format(groups=groups), _ORIGIN, *[_MATCH] * with_matches]),
        "column_labels": {"origin": f"{group} of the old employer", "destination": f"{group} of the new employer"},
        "category_labels": {"origin": {"0": "0 (not employed)", **ends}, "destination": ends},
    }
    if with_matches:
        words["column_labels"]["match"] = "decile of the match effect"
        words["category_labels"]["match"] = {"1": "1 (lowest)", "10": "10 (highest)"}
        words["query_labels"] = {"mean_match": "Mean match effect of the new job"}
    return words
