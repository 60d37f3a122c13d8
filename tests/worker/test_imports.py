"""Every process of a run pays for what it imports."""

import subprocess
import sys
from pathlib import Path

from tests.support.releases import HOMES, PRICE, write_spec

CHECKOUT = Path(__file__).parents[2]


def test_a_plain_run_imports_no_library_that_only_other_features_need(folder):
    code = f"""
import sys
import veilmark_steward.run.progress
from tests.support.releases import run_inline
run_inline({str(write_spec(folder, statistic=[PRICE, HOMES]))!r}, "2025-01")
print(sorted({{"scipy", "rich", "celery", "obstore"}} & set(sys.modules)))
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=CHECKOUT)
    assert finished.stdout.strip() == "[]"
