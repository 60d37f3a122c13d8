"""A release of flows, from its spec to a reader's cut."""

import json
import re
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.in_process import command_line

SPEC = """
name = "moves"
epsilon = {epsilon}
[dataset]
name = "workers"
path = "moves.csv"
unit = "worker"
budget = 1e7
store = "store"
[[statistic]]
name = "flows"
kind = "flows"
origin = "from"
destination = "to"
nodes = {nodes}
"""


def release(folder, nodes, epsilon, moves=3000, listed='"nodes.csv"'):
    """Nodes n0, n1, ... in groups of ten. Half of the moves stay in their group."""
    rng = np.random.default_rng(0)
    origin, anywhere = rng.integers(nodes, size=(2, moves))
    destination = np.where(rng.random(moves) < 0.5, origin // 10 * 10 + rng.integers(10, size=moves), anywhere)
    rows = pd.DataFrame(
        {"worker": range(moves), "from": [f"n{at}" for at in origin], "to": [f"n{at}" for at in destination]}
    )
    pd.concat([rows, rows[:50].assign(to="unlisted")]).to_csv(folder / "moves.csv", index=False)
    listing = pd.DataFrame(
        {"Code": [f"n{at}" for at in range(nodes)], "Group": [f"g{at // 10}" for at in range(nodes)]}
    )
    listing.to_csv(folder / "nodes.csv", index=False, sep=";", encoding="utf-8-sig")
    (folder / "spec.toml").write_text(SPEC.format(epsilon=epsilon, nodes=listed))
    return rows


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    rows = release(folder, 150, [1, 1_000_000])
    return folder, rows, veilmark.run(folder / "spec.toml")


def test_with_little_noise_the_table_and_its_cuts_are_the_plain_ones(published):
    _, rows, run = published
    table = run.table("flows", 1_000_000)
    assert list(table.columns) == ["region", "epsilon", "origin", "destination", "count", "margin", "status"]
    counts = table.set_index(["origin", "destination"])["count"].round()
    assert counts[counts != 0].to_dict() == rows.groupby(["from", "to"]).size().to_dict()
    group = [f"n{at}" for at in range(10, 20)]
    inside = rows[["from", "to"]].isin(group)
    for ends, wanted in [
        (("group:g1",), inside["from"] & ~inside["to"]),
        ((None, iter(group)), ~inside["from"] & inside["to"]),
        (("G1", np.array(group)), inside.all(axis=1)),
        ((), rows.worker >= 0),
    ]:
        assert run.cut(*ends, epsilon=1_000_000)["count"].round().tolist() == [wanted.sum()]


def test_show_answers_a_cut_as_python_does(published, capsys, monkeypatch):
    folder, _, run = published
    show = ("show", "moves", "--store", folder / "store")
    command = command_line(capsys, monkeypatch)
    shown = command(*show, "--from", "n1, n2", "--from", "group:g3", "--to", "n77", "--json").json
    assert [row["count"] for row in shown] == run.cut(["n1", "n2", "group:g3"], "n77")["count"].tolist()
    assert [(row["epsilon"], row["status"]) for row in shown] == [(1, "modelled"), (1e6, "ok")]
    assert "margin" in command(*show, "--from", "n1", "--epsilon", "1").out
    assert "no node or group 'n999'" in command(*show, "--to", "n999", code=2).err


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("epsilon", [1, 1_000_000])
def test_the_report_answers_a_cut_as_python_does(published, epsilon):
    run = published[2]
    page = Path(run.location, str(epsilon), "report.html").read_text()
    section = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["statistics"][0]
    cuts = [([3], range(4, 150)), (range(10), range(10, 150)), ([1, 2, 55], [2, 3, 140]), (range(150), [9])]
    script = f"""const CHARTS = {{}}, range = (length) => [...Array(length).keys()], section = {json.dumps(section)};
        {(files("veilmark_worker") / "kinds/flows/report.js").read_text()}
        const set = (nodes) => range(150).map((node) => Number(nodes.includes(node)));
        const cuts = {json.dumps([list(map(list, cut)) for cut in cuts])};
        console.log(JSON.stringify(cuts.map((ends) => cutOf(section, section.networks[0], ...ends.map(set)))));"""
    answers = json.loads(subprocess.run(["node"], input=script, capture_output=True, text=True, check=True).stdout)
    for ends, answer in zip(cuts, answers, strict=True):
        wanted = run.cut(*([f"n{at}" for at in end] for end in ends), epsilon=epsilon).iloc[0]
        assert answer["count"] == pytest.approx(wanted["count"], abs=0.2)
        assert (answer["margin"] or np.nan) == pytest.approx(wanted["margin"], abs=0.3, nan_ok=True)


def test_the_cut_of_one_pair_has_that_pairs_margin(published):
    run = published[2]
    pair = run.table("flows", 1).set_index(["origin", "destination"]).loc["n12", "n15"]
    assert run.cut("n12", "n15", epsilon=1).margin.item() == pytest.approx(pair.margin)


def test_a_published_run_is_returned_again_whatever_its_list_has_become(published):
    folder, _, run = published
    (folder / "nodes.csv").unlink()
    assert veilmark.run(folder / "spec.toml").table("flows").equals(run.table("flows"))
    assert not [path for path in (folder / "store/runs").rglob("*.json") if b"nodes.csv" in path.read_bytes()]


def test_beyond_the_size_of_a_table_the_totals_and_the_factors_are_published(tmp_path):
    rows = release(tmp_path, 1200, 1000)
    run = veilmark.run(tmp_path / "spec.toml")
    totals = run.table("flows")
    leaving = totals[totals.destination.isna()].set_index("origin")["count"]
    assert len(totals) == 2400
    assert (leaving - rows.groupby("from").size()).abs().max() < 0.5
    assert run.table("flows.nodes").between_out.notna().all()
    cut = run.cut("group:g0").iloc[0]
    inside = rows[["from", "to"]].isin([f"n{at}" for at in range(10)])
    assert (round(cut["count"]), cut.status) == ((inside["from"] & ~inside["to"]).sum(), "ok")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("market\na\n", "names the column code"),
        ("code\n1\n1.0\n", "line 3: the code 1 is repeated"),
        ("code,group\na,\n", "the group is empty"),
        ("code\n", "between 1 and"),
    ],
)
def test_a_bad_list_is_refused_before_any_charge(tmp_path, content, cause):
    release(tmp_path, 10, 1, listed='"other.csv"')
    if content:
        (tmp_path / "other.csv").write_text(content)
    with pytest.raises(veilmark.BadInput, match=cause):
        veilmark.run(tmp_path / "spec.toml")
    assert not list((tmp_path / "store").glob("ledger/*/*2.json"))
