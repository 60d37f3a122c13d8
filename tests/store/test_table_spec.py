import re
import subprocess
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import ValidationError

from veilmark_engine.accounting import Budget
from veilmark_store.spec import load_spec
from veilmark_store.spec.table import TableStatistic

COLUMNS = {"type": ["house", "unit"], "rooms": {"edges": [2, 3, 4]}}


def table(**keys):
    return TableStatistic.model_validate({"name": "mix", "kind": "mwem", "columns": COLUMNS} | keys)


def columns(count, categories):
    return {f"c{axis}": list(range(categories)) for axis in range(count)}


def test_the_examples_in_the_manual_are_valid_and_survive_json():
    manual = (Path(__file__).parents[2] / "docs/reference/statistics/tables.md").read_text()
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        statistic = TableStatistic.model_validate(tomllib.loads(example, parse_float=Decimal)["statistic"][0])
        assert TableStatistic.model_validate_json(statistic.model_dump_json()) == statistic


def test_listed_marginals_survive_json_and_follow_the_order_of_the_columns():
    statistic = table(marginals=[["rooms", "type"], ["type", "rooms"], ["rooms"]])
    assert TableStatistic.model_validate_json(statistic.model_dump_json()).workload.marginals == ((0, 1), (1,))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"Count": [1]}}, "own column named 'count'"),
        ({"columns": {"REGION": [1]}}, "own column named 'region'"),
        ({"columns": {"a": [1], "A": [1]}}, "a is listed twice"),
        ({"columns": {"Query": [1]}, "queries": {"all": {}}}, "own column named 'query'"),
        ({"marginals": [["type", "size"]]}, "'size' is not one of"),
        ({"marginals": [["type", "type"]]}, "type is listed twice"),
        ({"marginals": ["type", "rooms"]}, "lists of columns"),
        ({"marginals": True}, "give an order"),
        ({"marginals": 0}, "the workload is empty"),
        ({"replay": True}, 'method = "paper"'),
        ({"rounds": 0}, "from 1 to 2,000"),
        ({"queries": {"q": {"by": "size"}}}, "queries.q: 'size' is not one of"),
        ({"queries": {"q": {"by": "rooms", "ranges": "rooms"}}}, "both by and ranges"),
        ({"queries": {"q": {"mean": True}}}, "a mean needs coefficients"),
        ({"queries": {"q": {"coefficients": {"rooms": [1, 2, 3]}}}}, "4 categories but 3 coefficients"),
        ({"queries": {"q": {"coefficients": {"type": [1, float("nan")]}}}}, "coefficients"),
        ({"queries": {"q": {"within": {"rooms": [2]}}}}, "'2' is not one of the categories '<2', '[2,3)'"),
        ({"queries": {"q": {"within": {"type": {"first": "unit", "last": "house"}}}}}, "comes after"),
        ({"columns": columns(1, 2000), "queries": {"q": {"ranges": "c0"}}}, "2,001,000 answers"),
        ({"columns": columns(3, 50), "queries": {"q": {"by": ["c0", "c1", "c2"]}}}, "125,000 cells"),
        ({"columns": columns(16, 2), "marginals": 8}, "39,202 marginals"),
        ({"columns": columns(16, 2), "marginals": 4, "method": "paper", "rounds": 2000}, "would take about"),
        ({"columns": columns(20, 2), "method": "paper"}, "at most 100,000 cells"),
        ({"columns": columns(3, 110), "marginals": [["c0", "c1", "c2"]]}, "1,331,000 cells"),
        ({"columns": columns(500, 2), "marginals": 3}, "20,833,750 marginals"),
        ({"never": [{"kind": ["house"]}]}, "never, rule 1: 'kind' is not one of the statistic's columns"),
        ({"never": [{"type": "unit"}, {"rooms": ["<3"]}]}, "rule 2: '<3' is not one of the categories '<2', '[2,3)'"),
        ({"never": [{"type": ["house"]}, {"type": {"but": ["house"]}}]}, "no combination that can occur"),
        ({"columns": columns(20, 2), "never": [{"c0": 0, "c1": [0, 1]}, {"c0": 1}]}, "no combination that can occur"),
        ({"columns": columns(4, 101), "measure": [["c0", "c1"], ["c1", "c2"], ["c0", "c2"]]}, "1,030,301 cells"),
        ({"marginals": [{"any": 3, "of": ["type", "rooms"]}]}, "stands for many lists"),
        ({"measure": [["type", "floor"]]}, "measure: 'floor' is not one of"),
        ({"measure": [["type"]], "method": "paper"}, 'measure is a setting of method = "auto"'),
        ({"columns": {"age": {"edges": [15], "bounds": [16, 99]}}}, "with all the edges between them"),
        ({"columns": {"age": {"values": [1], "missing": "N"}}}, "missing and bounds go with edges"),
        ({"columns": {"age": {"edges": [15], "missing": "<15"}}}, "is the label of a band"),
        ({"columns": {"age": {"edges": [0.5], "bounds": [0, 1], "whole": True}}}, "must be whole numbers"),
        ({"row_weight": {"column": "w", "max": 0}}, "must be above 0"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused_with_the_cause(keys, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        table(**keys)


def test_the_domains_size_chooses_the_mechanism():
    assert table(columns=columns(5, 10)).mechanism == "mwem_auto/v2"
    assert table().mechanism == "mwem_auto/v1"
    assert table(queries={"rooms": {"coefficients": {"rooms": [1, 2, 3, 4]}}}).mechanism == "mwem_auto/v2"
    assert table(method="paper").mechanism == "mwem_paper/v1"
    assert table(columns=columns(17, 2)).mechanism == table(columns=columns(70, 1)).mechanism == "mwem_graphical/v2"


def test_a_family_of_marginals_stands_for_its_lists():
    family = table(columns=columns(4, 2), marginals=[{"any": 2, "of": ["c1", "c2", "c3"], "with": ["c0"]}, ["c3"]])
    assert family.marginal_axes == ((0, 1, 2), (0, 1, 3), (0, 2, 3), (3,))
    assert TableStatistic.model_validate_json(family.model_dump_json()) == family


def test_the_census_example_is_valid():
    (people,) = load_spec(Path(__file__).parents[2] / "examples/census.toml").statistics
    assert (len(people.columns), people.wide) == (24, True)


def test_a_wide_table_publishes_the_orders_that_fit_and_is_fitted_to_all():
    assert len(table(columns=columns(20, 2)).published_marginals) == 20 + 190
    thousand = table(columns=columns(1000, 2))
    assert (len(thousand.published_marginals), thousand.wide_workload) == (1000, 2)


def test_the_expected_margin_follows_the_weight_of_a_unit_and_epsilon():
    assert table(max_weight=3).expected_margin(100, Budget.of(0.5)) == pytest.approx(6 * 2.408, abs=0.01)
    assert table(method="paper").expected_margin(100, Budget.of(1)) is None
    assert table(columns=columns(20, 2)).expected_margin(100, Budget.of(1)) is None


def test_the_statement_names_the_public_categories():
    assert "The categories of rooms are taken as public: <2, [2,3), [3,4), >=4." in table().describe()


def test_validating_a_table_does_not_import_scipy():
    script = (
        "import sys; from veilmark_store.spec.table import TableStatistic as T\n"
        "for n in (2, 20): T(name='t', kind='mwem', columns={f'c{i}': [0, 1] for i in range(n)})\n"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
