import shutil

import pytest

from tests.support.releases import HOMES, run_inline, write_spec
from veilmark_store.errors import VeilmarkError
from veilmark_store.objects import open_objects
from veilmark_store.verify import verify

RUN = "releases/prices/2025-01/1"
CHARGE = "ledger/sales/000000002.json"


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda store: rewrite(store / RUN / "1/homes.csv", "CA", "NY"), "homes.csv does not match its manifest"),
        (lambda store: (store / RUN / "1/homes.parquet").unlink(), "homes.parquet is missing"),
        (lambda store: (store / RUN / "manifest.json").unlink(), "its manifest is missing"),
        (lambda store: (store / CHARGE).unlink(), "no sound ledger of sales holds its charge"),
        (lambda store: shutil.copytree(store / RUN, store / f"{RUN} copy"), "1 copy' that is no run's"),
        (lambda store: shutil.rmtree(store / "ledger"), "no sound ledger"),
        (lambda store: rewrite(store / CHARGE, '"epsilon":"1"', '"epsilon":"0.1"'), "does not match its charge"),
        (lambda store: rewrite(store / "ledger/sales/000000001.json", '"10"', '"99"'), "hash chain breaks"),
    ],
)
def test_verify_names_what_was_damaged(folder, damage, problem):
    run_inline(write_spec(folder, statistic=[HOMES]), "2025-01")
    objects = open_objects(str(folder / "veilmark-store"))
    assert verify(objects).problems == []
    damage(folder / "veilmark-store")
    assert problem in verify(objects).problems[0]


def test_a_changed_table_is_never_served(folder):
    run = run_inline(write_spec(folder, statistic=[HOMES], epsilon=[1, 2]), "2025-01")
    tiers = folder / "veilmark-store" / RUN
    shutil.copy(tiers / "2/homes.parquet", tiers / "1/homes.parquet")
    with pytest.raises(VeilmarkError, match="does not match its manifest"):
        run.table("homes", 1)
