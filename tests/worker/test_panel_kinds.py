"""Whole runs of the kinds that read a panel or a public list."""

from pathlib import Path

import pytest

from tests.support.panels import job_years
from tests.support.releases import run_inline, write_spec
from veilmark_store.csv_text import write_csv
from veilmark_store.errors import BadInput
from veilmark_store.list_file import parse_list

PANEL = {"name": "panel", "year": "year", "log_wage": "log_wage"}
HISTORIES = PANEL | {"kind": "histories", "employer": "employer", "employer_class": "class"}
MOVES = PANEL | {"kind": "employer_moves", "worker": "worker"}


def spec_for(folder, statistic, unit="worker", **dataset):
    rows = job_years(30, 10).eval("other = employer + 1")
    rows.assign(**{"class": rows.other}).to_parquet(folder / "panel.parquet")
    dataset |= {"path": "panel.parquet", "time": None, "unit": unit}
    return write_spec(folder, dataset, regions=None, statistic=[statistic])


@pytest.mark.parametrize(("statistic", "unit"), [(HISTORIES, "worker"), (MOVES, "employer")])
def test_moves_are_withheld_when_the_noise_hides_the_years(tmp_path, statistic, unit):
    run = run_inline(spec_for(tmp_path, statistic, unit))
    table = run.table("panel")
    assert set(table.status) == {"too_few_units"}
    assert table.drop(columns=["region", "epsilon", "origin", "destination", "status"]).isna().all(axis=None)
    assert statistic is MOVES or run.table("panel.rows").empty
    assert "The data cover" not in Path(run.location, "1/report.html").read_text()


@pytest.mark.parametrize("listed", [["1", "9"], "list.csv"])
@pytest.mark.parametrize(
    ("statistic", "key"),
    [
        ({"name": "flows", "kind": "flows", "origin": "other", "destination": "employer"}, "nodes"),
        (PANEL | {"kind": "employer_effects", "employer": "employer"}, "employers"),
    ],
)
def test_a_code_that_is_also_missing_is_refused_before_any_charge(tmp_path, statistic, key, listed):
    (tmp_path / "list.csv").write_text("code\n1\n9\n")
    with pytest.raises(BadInput, match=r"'9' is a code of .* also listed as missing"):
        run_inline(spec_for(tmp_path, statistic | {key: listed}, missing_in={"employer": ["9"]}))
    assert not list(tmp_path.glob("*/ledger/*/*2.json"))


def test_a_written_list_reads_back_as_it_was():
    codes = ("=a", "'=a", "''=a", "-5", "'-5", "'a", 'a,"b')
    assert parse_list(write_csv(["code"], zip(codes)).encode(), "list.csv").codes == codes
