"""Write the store that later versions must open: `python -m tests.support.keep_store`. Never rewrite a released one."""

import json
import shutil
import tempfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from tests.support.releases import HOMES, MIX, PRICE, reconciler, run_inline, sales, write_months, write_spec
from veilmark_store.customer_tokens import CustomerTokens, Grant
from veilmark_store.errors import NotReady, OverBudget
from veilmark_store.holds import mode_of, set_mode
from veilmark_store.ledger import Ledger, datasets
from veilmark_store.objects import open_objects
from veilmark_store.published import Published
from veilmark_store.records import FORMAT
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import StatusReader

STORES = Path(__file__).resolve().parents[1] / "fixtures" / "stores"


def contents(folder):
    """All that a user can read from the store in `folder`, as JSON would hold it."""
    objects = open_objects(str(folder / "veilmark-store"))
    statuses = StatusReader(objects).all()
    published = [Published.of(objects, each.run) for each in statuses if each.state in ("published", "withdrawn")]
    tokens = CustomerTokens(objects)
    tokens.refresh()
    return {
        "budgets": {name: Ledger(objects, name).account().summary() for name in datasets(objects)},
        "runs": {str(each.run): each.summary() for each in statuses},
        "tables": {f"{run.run}/{name}": run.table(name).to_pylist() for run in published for name in run.table_names},
        "tokens": {name: each.model_dump(mode="json") for name, each in tokens.latest().items()},
        "mode": mode_of(objects),
    }


def fill(folder):
    write_months(folder / "sales", sales())
    write_months(folder / "returns", sales(seed=1))
    (folder / "map.csv").write_text("code,region\nCA,South\nTX,South\nOR,North\n")
    regions = {"column": "state", "map": "map.csv"}
    spec = write_spec(
        folder,
        epsilon=[1, 2],
        window=2,
        overdue_hours=0,
        regions=regions,
        statistic=[PRICE, MIX | {"rows": True}, HOMES],
    )
    objects = open_objects(str(folder / "veilmark-store"))
    run_inline(spec, "2025-02")
    run_inline(spec, "2025-02", revision=2)
    RunRecords(objects, RunId("prices", "2025-02")).withdraw("A feed was missing")
    Ledger(objects, "sales").set_budget(Fraction(9), Fraction(1), "A stricter policy")
    Ledger(objects, "sales").note_study("prices", "2025-02")
    reconciler(spec, "2025-05")[0].cancel()
    for period, trigger in (("2025-03", "http"), ("2025-04", "calendar")):
        with suppress(OverBudget, NotReady):
            run_inline(spec, period, trigger=trigger)
    terms = {"name": "returns", "path": "returns", "delta": 1e-9, "budget_scope": "month"}
    run_inline(write_spec(folder, terms, name="returns", statistic=[HOMES]), "2025-Q1")
    fill_with_rounds(folder)
    CustomerTokens(objects).add("acme", Grant(releases=("listings",), tiers=(Fraction(2),), regions=("South",)))
    set_mode(objects, "paused")
    set_mode(objects, "running")


def fill_with_rounds(folder):
    """Two months of a release with calibration, levels and borrowing, and with sums, means, ratios and flows."""
    write_months(folder / "listings", sales(seed=2))
    (folder / "levels.csv").write_text("code,region,coast\nCA,South,West\nTX,Gulf,East\nOR,North,West\n")
    (folder / "nodes.csv").write_text("code\n" + "".join(f"{code}\n" for code in range(6)))
    statistics = [
        PRICE | {"max_weight": "auto", "bounds": "auto", "borrow": True},
        HOMES | {"by": {"type": ["house", "unit"]}},
        MIX | {"rows": True, "never": [{"type": ["unit"], "rooms": [">=4"]}]},
        {"name": "volume", "kind": "sum", "value": "price"},
        {"name": "mean_price", "kind": "mean", "value": "price"},
        {"name": "per_room", "kind": "ratio", "value": "price", "over": "rooms"},
        {"name": "moves", "kind": "flows", "origin": "agent", "destination": "rooms", "nodes": "nodes.csv"},
    ]
    regions = {"column": "state", "map": "levels.csv", "levels": ["all", "coast"]}
    terms = {"name": "listings", "path": "listings", "budget": 100}
    spec = write_spec(folder, terms, name="listings", epsilon=[2, 20], regions=regions, statistic=statistics)
    for period in ("2025-01", "2025-02"):
        run_inline(spec, period)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="veilmark-") as name:
        fill(folder := Path(name))
        (folder / "contents.json").write_text(json.dumps(contents(folder)))
        print(shutil.make_archive(str(STORES / f"format-{FORMAT}"), "zip", folder))
