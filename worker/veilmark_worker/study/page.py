"""A study's figures as one page that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from veilmark_store.studies import StudyPlan
from veilmark_worker.study import charts
from veilmark_worker.study.charts import Case
from veilmark_worker.study.measures import cell, measure, number

_MOST_QUERIES = 5


@dataclass(frozen=True)
class _Layout:
    """The measures that a kind of statistic shows in each place."""

    charted: tuple[str, ...]
    listed: tuple[str, ...]
    weighting: tuple[str, ...]
    by_region: tuple[str, ...]


_RANKS = ("rank_error", "noise_rank_error", "weighting_rank_error")
_FIT = ("max_error", "l1_error", "kl_divergence")
_COUNTS = ("count_error", "noise_count_error", "weighting_count_error")
_LAYOUTS = {
    "quantiles": _Layout(
        charted=("mad", "accuracy", "rank_error"),
        listed=("mad", "accuracy", "reaching_target", "rank_error", "noise_rank_error", "withheld"),
        weighting=(*_RANKS, "weighting_median_shift", "accuracy", "withheld"),
        by_region=("true_median", "mad", "accuracy", "rank_error", "weighting_rank_error", "withheld"),
    ),
    "mwem": _Layout(
        charted=("max_error", "kl_divergence", "l1_error", "outside_l1_error"),
        listed=("max_error", "error_bound", "kl_divergence", "l1_error", "outside_l1_error"),
        weighting=("l1_error", "weighting_l1_error"),
        by_region=(*_FIT, "weighting_l1_error"),
    ),
    "count": _Layout(_COUNTS[:2], _COUNTS, _COUNTS, _COUNTS),
}


def render(study: StudyPlan, figures: dict[str, Any]) -> str:
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {"cell": cell, "measure": measure, "number": number}
    with charts.style():
        sections = {name: _section(statistic, figures) for name, statistic in figures["statistics"].items()}
    return environment.get_template("page.html").render(figures, sections=sections, release=study.plan.release)


def _section(statistic: Case, figures: Case) -> Case:
    if not statistic["overall"]:
        return {}
    layout, known = _LAYOUTS[statistic["kind"]], statistic["overall"][0]
    queries = [name for name in known if name.startswith("query.") and f"{name}_interval" in known][:_MOST_QUERIES]
    charted = [name for name in (*layout.charted, *queries) if name in known]

    def curves(cases: Sequence[Case]) -> str:
        return charts.curves(cases, statistic["methods"], charted, figures["target_accuracy"])

    examples = []
    for example in statistic["examples"]:
        cases = [case for case in statistic["by_region"] if case["region"] == example["region"]]
        examples.append(
            example
            | {"rows": cases[0]["rows"], "weight": cases[0]["weight"], "pictures": _pictures(example)}
            | {"curves": curves(cases) if statistic["regions_with_rows"] > 1 else None}
        )
    views = examples[0].get("views", []) if examples else []
    return {
        "curves": curves(statistic["overall"]),
        "listed": [name for name in (*layout.listed, *queries) if name in known],
        "outside": [view["name"] for view in views if view["kind"] == "query" and not view["in_workload"]],
        "weighting": layout.weighting,
        "targets": [(each["method"], _target_text(each)) for each in statistic["targets"] if not each["region"]],
        "examples": examples,
        "regions": _region_table(statistic, layout, figures),
    }


def _pictures(example: Case) -> list[tuple[str, str]]:
    """Each with its caption."""
    if "views" not in example:
        return [("Five draws beside the truth", charts.boxes(example["methods"]))]
    views = [
        (view, {method: drawn["synthetic"][place] for method, drawn in example["methods"].items()})
        for place, view in enumerate(example["views"])
        if any(value is not None for value in view["true"])
    ]
    pictures = []
    for kind, noun in (("marginal", "Marginal"), ("query", "Query")):
        for inside, where in ((True, "in"), (False, "outside")):
            alike = [each for each in views if (each[0]["kind"], each[0]["in_workload"]) == (kind, inside)]
            if narrow := [each for each in alike if len(each[0]["columns"]) < 2]:
                names = ", ".join(view["name"] for view, _ in narrow)
                pictures.append((f"{noun} {where} the workload: {names}", charts.bars(narrow)))
            pictures += [
                (f"{noun} {where} the workload: {view['name']}", charts.heat_maps(view, drawn))
                for view, drawn in alike
                if len(view["columns"]) == 2
            ]
    return pictures


def _region_table(statistic: Case, layout: _Layout, figures: Case) -> Case:
    """Rows of [text, value to sort by], of which the browser shows a few at a time."""
    names = ("rows", "weight", *layout.by_region)
    targets = {(each["region"], each["method"]): each for each in statistic["targets"]}
    rows = []
    for case in (case for case in statistic["by_region"] if case["epsilon"] == figures["focus"]):
        rows.append([[case["region"]], [case["method"]], *([cell(case, name), case[name]] for name in names)])
        if target := targets.get((case["region"], case["method"])):
            rows[-1].append([_target_text(target), target["crossing"] or float(target["epsilon"] or 1e99)])
    titles = [measure(name).title for name in names] + (["ε for the target"] if targets else [])
    return {"header": ["Region", "Method", *titles], "rows": rows}


def _target_text(target: Case) -> str:
    if target["epsilon"] is None:
        return "not reached"
    return f"{target['epsilon']} or less" if target["crossing"] is None else f"about {number(target['crossing'], 2)}"
