"""score.py REAL.csv DICTIONARY.json SYNTHETIC.csv ...: SDNist's scores of each synthetic file, as lines of JSON.

It runs in SDNist's own environment. It calls the binning and the metrics on local files, and never SDNist's loader,
which would download data.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
import sdnist.report  # noqa: F401 - its metrics can only be imported after it
from sdnist.metrics.inconsistency import Inconsistencies
from sdnist.metrics.kmarginal import KMarginal
from sdnist.report.dataset import binning
from sdnist.report.dataset.validate import validate

NUMERIC = ["AGEP", "POVPIP", "PINCP", "PWGTP", "WGTP"]


def cleaned(path, dictionary):
    rows = pd.read_csv(path, low_memory=False)
    checked, _ = validate(rows, dictionary, list(rows))
    assert list(checked) == list(rows), "SDNist found values outside the data dictionary"
    return binning.bin_density(checked, dictionary) if "DENSITY" in rows else checked


def k_marginal(real, synthetic):
    """As SDNist's report works it out: numbers in twentieths of the real rows, and pairs within each area."""
    numeric = [name for name in NUMERIC if name in real]
    real_bins = binning.add_bin_for_NA(binning.percentile_rank_target(real, numeric), real, numeric)
    bins = binning.add_bin_for_NA(
        binning.percentile_rank_synthetic(synthetic, real, real_bins, numeric), synthetic, numeric
    )
    # Whole-number codes are grouped many times faster than text.
    codes = pd.concat([real_bins, bins]).astype(object).apply(lambda column: pd.factorize(column)[0])
    return KMarginal(codes[: len(real)], codes[len(real) :], ["PUMA"] if "PUMA" in real else []).compute_score()


def inconsistent_share(rows):
    with tempfile.TemporaryDirectory() as folder:
        checks = Inconsistencies(rows, Path(folder))
        checks.compute()
    groups = (checks.report_data[group]["inconsistencies"] for group in ("age", "work", "housing"))
    return len({row for group in groups for found in group for row in found["inconsistent_data_indexes"]}) / len(rows)


warnings.simplefilter("ignore")
real_path, dictionary_path, *paths = sys.argv[1:]
dictionary = json.loads(Path(dictionary_path).read_text(encoding="utf-8"))
real = cleaned(real_path, dictionary)
for path in paths:
    synthetic = cleaned(path, dictionary)
    scores = {"k_marginal": k_marginal(real[list(synthetic)], synthetic), "inconsistent": inconsistent_share(synthetic)}
    print(json.dumps(scores), flush=True)
