"""The dashboard's and the alerts' queries, each in a form that a healthy service must answer."""

import math
import re
from dataclasses import dataclass

from tests.deploy.files import alerts, dashboard


@dataclass(frozen=True)
class Query:
    expression: str
    labels: frozenset = frozenset()  # those that its legend or its summary shows


def of_dashboard(release):
    targets = [target for panel in dashboard()["panels"] for target in panel.get("targets", [])]
    variables = [re.fullmatch(r"label_values\((.+), (\w+)\)", each["query"]) for each in _query_variables()]
    return [
        *(
            Query(each["expr"].replace("$release", release), _found(r"{{(\w+)}}", each["legendFormat"]))
            for each in targets
        ),
        *(Query(each[1], frozenset([each[2]])) for each in variables),
    ]


def of_alerts():
    """A quiet alert is empty, and so is a misspelt one. What it measures, without its threshold, tells them apart."""
    return [
        Query(_measured(rule["expr"]), _found(r"\$labels\.(\w+)", rule["annotations"]["summary"]))
        for rule in alerts().values()
    ]


def unanswered(prometheus, queries, **params):
    return [query for query in queries if not _is_answered(query, prometheus.query(query.expression, **params))]


def _is_answered(query, series):
    assert not re.search(r"\b(or|unless|absent)\b", query.expression), "that could hide a misspelt name"
    return series and all(query.labels <= labels.keys() and math.isfinite(value) for labels, value in series)


def _measured(expression):
    absent = re.fullmatch(r"absent\((.*)\)", expression)
    return absent[1] if absent else re.sub(r"( (==|<|>) [\d.]+)+$", "", expression)


def _query_variables():
    return [each for each in dashboard()["templating"]["list"] if each["type"] == "query"]


def _found(pattern, text):
    return frozenset(re.findall(pattern, text))
