"""The example DAG's template, rendered as Airflow 3 does: strictly, and with no interval unless there is a date."""

import ast
import datetime
from types import SimpleNamespace

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from tests.deploy.files import CHECKOUT


@pytest.mark.parametrize(
    ("interval_start", "run_after", "given", "period"),
    [
        ("2026-11-01", "2026-12-01", None, "2026-11"),
        (None, "2027-01-15", None, "2026-12"),
        (None, "2026-03-31", None, "2026-02"),
        (None, "2026-12-01", "2026-04", "2026-04"),
    ],
)
def test_scheduled_and_manual_runs_each_find_their_month(interval_start, run_after, given, period):
    module = ast.parse((CHECKOUT / "examples/airflow_dag.py").read_text(encoding="utf-8"))
    (template,) = (each.value.value for each in module.body if ast.unparse(each).startswith("PERIOD ="))
    start, after = (day and datetime.datetime.fromisoformat(day) for day in (interval_start, run_after))
    run = SimpleNamespace(data_interval_start=start, run_after=after)
    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    assert jinja.from_string(template).render(dag_run=run, params={"period": given}, macros=datetime) == period
