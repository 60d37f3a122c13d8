"""What a release stored opens whole in every later one."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.keep_store import STORES, contents
from tests.support.releases import run_inline, write_spec
from veilmark_store.errors import Conflict, OverBudget, VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.records import FORMAT
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.workspace import Workspace
from veilmark_store.verify import verify
from veilmark_worker.tables import from_bytes


@pytest.fixture(params=range(1, FORMAT + 1))
def kept(request, tmp_path):
    shutil.unpack_archive(STORES / f"format-{request.param}.zip", tmp_path)
    return tmp_path


def like(found, expected):
    """What was found, without the keys that later versions have added."""
    return {key: like(found[key], expected[key]) for key in expected} if isinstance(expected, dict) else found


def test_its_budgets_runs_and_tables_read_as_they_did(kept):
    expected = json.loads((kept / "contents.json").read_text())
    states = {run["status"] for run in expected["runs"].values()}
    assert states == {"published", "withdrawn", "cancelled", "failed", "overdue"}
    assert like(contents(kept), expected) == expected
    findings = verify(open_objects(str(kept / "veilmark-store")))
    published = [run for run in expected["runs"].values() if run["status"] in ("published", "withdrawn")]
    assert (findings.runs, findings.problems) == (len(published), [])


def test_its_specs_get_their_old_answers_and_its_ledger_goes_on(kept):
    before = contents(kept)
    run_inline(kept / "returns.toml", "2025-Q1")
    run_inline(kept / "prices.toml", "2025-02", revision=2)
    assert contents(kept) == before
    assert run_inline(kept / "prices.toml", "2025-03").status == "published"
    with pytest.raises(OverBudget):
        run_inline(kept / "prices.toml", "2025-03", revision=2)
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        run_inline(write_spec(kept, {"name": "fresh"}, name="again"), "2025-01")


def test_a_release_borrows_from_the_months_that_it_published_in_format_2(tmp_path):
    shutil.unpack_archive(STORES / "format-2.zip", tmp_path)
    before = contents(tmp_path)
    run_inline(tmp_path / "listings.toml", "2025-02")
    assert contents(tmp_path) == before
    run = run_inline(tmp_path / "listings.toml", "2025-03")
    assert "2025-02" in Path(run.location, "20/statement.txt").read_text()
    assert verify(open_objects(str(tmp_path / "veilmark-store"))).problems == []


@pytest.mark.parametrize(
    "record",
    ["ledger/sales/000000002.json", "runs/prices/2025-02/2/outcome.json", "releases/prices/2025-02/2/manifest.json"],
)
def test_a_record_in_a_newer_format_is_refused(kept, record):
    path = kept / "veilmark-store" / record
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(VeilmarkError, match=f"{record} is in format {FORMAT + 1}.*upgrade Veilmark"):
        contents(kept)


def test_a_run_that_the_first_release_charged_is_published_as_its_plan_says(tmp_path):
    """That release drew one of the three regions and was then stopped. The input has gone since."""
    shutil.unpack_archive(STORES / "charged-in-format-1.zip", tmp_path)
    objects = open_objects(str(tmp_path / "veilmark-store"))
    ((_, charge),) = Ledger(objects, "sales").account().charges.values()
    workspace = Workspace.of_run(objects, RunId.parse(charge.run), charge.plan)
    (drawn,) = map(from_bytes, workspace.pieces(workspace.done(["privatize-0-0"]), "homes"))

    run = run_inline(tmp_path / "prices.toml", "2025-01")
    assert run.table("homes")["count"][0] == drawn["count"][0].as_py()
    assert [each for _, each in Ledger(objects, "sales").account().charges.values()] == [charge]
    statement = Path(run.location, "2/statement.txt").read_text()
    assert "mwem_graphical/v1" in charge.mechanisms
    assert all(f"({mechanism})" in statement for mechanism in charge.mechanisms)
    assert verify(objects).problems == []
