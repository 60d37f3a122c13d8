"""A study's figures as one page that needs no network."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from veilmark_store.studies import StudyPlan
from veilmark_worker.kinds import kind_of
from veilmark_worker.study import charts
from veilmark_worker.study.charts import Case
from veilmark_worker.study.comparison import Comparison, Layout
from veilmark_worker.study.measures import cell, measure, number

_MOST_QUERIES = 5


def render(study: StudyPlan, figures: dict[str, Any]) -> str:
    environment = Environment(loader=PackageLoader("veilmark_worker", ""), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {"cell": cell, "measure": measure, "number": number}
    with charts.style():
        sections = {
            each.name: _section(kind_of(each).comparison(each), figures["statistics"][each.name], figures)
            for each in study.statistics
        }
    words = {each.name: f"{kind_of(each).folder}/study.html" for each in study.statistics}
    return environment.get_template("study/page.html").render(
        figures, sections=sections, words=words, release=study.plan.release
    )


def _section(comparison: Comparison, statistic: Case, figures: Case) -> Case:
    if not statistic["overall"]:
        return {}
    layout, known = comparison.layout, statistic["overall"][0]
    queries = [name for name in known if name.startswith("query.") and f"{name}_interval" in known][:_MOST_QUERIES]
    charted = [name for name in (*layout.charted, *queries) if name in known]

    def curves(cases: Sequence[Case]) -> str:
        return charts.curves(
            cases, statistic["methods"], charted, figures["target_accuracy"], figures["recommendation"]["epsilon"]
        )

    examples = []
    for example in statistic["examples"]:
        cases = [case for case in statistic["by_region"] if case["region"] == example["region"]]
        examples.append(
            example
            | {"rows": cases[0]["rows"], "weight": cases[0]["weight"], "pictures": comparison.pictures(example)}
            | {"curves": curves(cases) if statistic["regions_with_rows"] > 1 else None}
        )
    views = examples[0].get("views", []) if examples else []
    return {
        "curves": curves(statistic["overall"]),
        "listed": [name for name in (*layout.listed, *queries) if name in known],
        "outside": [view["name"] for view in views if view["kind"] == "query" and not view["in_workload"]],
        "weighting": layout.weighting,
        "examples": examples,
        "regions": _region_table(statistic, layout, figures),
    }


def _region_table(statistic: Case, layout: Layout, figures: Case) -> Case:
    """Rows of [text, value to sort by], of which the browser shows a few at a time."""
    names = ("rows", "weight", *layout.by_region)
    targets = {(each["region"], each["method"]): each for each in statistic["targets"]}
    rows = []
    for case in (case for case in statistic["by_region"] if case["epsilon"] == figures["focus"]):
        rows.append([[case["region"]], [case["method"]], *([cell(case, name), case[name]] for name in names)])
        if target := targets.get((case["region"], case["method"])):
            rows[-1].append(
                [target["epsilon"] or "not reached", target["crossing"] or float(target["epsilon"] or 1e99)]
            )
    titles = [measure(name).title for name in names] + (["This region reaches the target at ε"] if targets else [])
    return {"header": ["Region", "Method", *titles], "rows": rows}
