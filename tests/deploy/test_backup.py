import re
import shutil

from tests.deploy.files import CHECKOUT
from tests.support.releases import HOMES, run_inline, write_spec
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.verify import verify


def test_the_prefixes_that_the_manual_backs_up_keep_the_answers_and_the_spending(folder):
    prefixes = re.search("for prefix in (.*); do", (CHECKOUT / "docs/how-to/back-up.md").read_text(encoding="utf-8"))[1]
    spec, store, backup = write_spec(folder, statistic=[HOMES]), folder / "store", folder / "backup"
    answer = run_inline(spec, "2025-01", store=store).table("homes")
    for prefix in prefixes.split():
        if (store / prefix).exists():
            shutil.copytree(store / prefix, backup / prefix)
    shutil.rmtree(store)

    assert run_inline(spec, "2025-01", store=backup).table("homes").equals(answer)
    run_inline(spec, "2025-02", store=backup)
    restored = open_objects(str(backup))
    assert (verify(restored).runs, verify(restored).problems) == (2, [])
    assert Ledger(restored, "sales").account().spent == 2
