"""python -m benchmarks.census [--draws N] [--no-sdnist]: sums, sparse marginals and synthetic people, as Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.census import releases
from benchmarks.census.releases import CENSUS, DATA, EXAMPLE
from benchmarks.peers import peer_python
from benchmarks.tables.__main__ import print_table

HERE = Path(__file__).resolve().parent
DELTA = 1e-9


def sdnist_scores(tables):
    python = peer_python("sdnist", HERE / "requirements.txt")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            whole = {name: "Int64" for name in ("PINCP", "POVPIP") if name in table and table[name].dtype == float}
            table.astype(whole).to_csv(path, index=False, na_rep="N")
        command = [python, HERE / "score.py", CENSUS, DATA / "nist_acs_data_dictionary.json", *paths]
        return pd.DataFrame(map(json.loads, subprocess.check_output(command, text=True).splitlines()))


def people(draws):
    """Prints the scores, and yields each target as its name, the figure, a sign and the bound."""
    ten = releases.demographic()
    cases = [("all 24", EXAMPLE, 1, 840), ("all 24", EXAMPLE, 10, 900), ("ten", ten, 1, 976)]
    cases.append(("ten, with no rules", ten | {"never": []}, 1, 976))
    lines = []
    for name, statistic, epsilon, least in cases:
        tables, seconds = zip(*(releases.publish(CENSUS, statistic, epsilon, DELTA) for _ in range(draws)), strict=True)
        scores = sdnist_scores(tables)
        shown = [f"{scores['k_marginal'].agg(how):.1f}" for how in ("mean", "min")]
        lines.append([name, epsilon, *shown, f"{scores['inconsistent'].max():.2%}", max(seconds)])
        yield f"{name}, ε = {epsilon}: k-marginal", scores["k_marginal"].mean(), "≥", least
        yield f"{name}, ε = {epsilon}: CPU s", max(seconds), "≤", 60
        if statistic["never"]:
            yield f"{name}, ε = {epsilon}: inconsistent rows", scores["inconsistent"].max(), "≤", 0
    sample = sdnist_scores([pd.read_csv(CENSUS, dtype=str).sample(frac=0.1)]).iloc[0]
    lines.append(
        ["all 24, a tenth of the real rows", "", f"{sample['k_marginal']:.1f}", "", f"{sample['inconsistent']:.2%}", ""]
    )
    print_table(["columns", "ε", "k-marginal", "lowest", "inconsistent rows", "CPU s"], lines)


def relations(draws):
    """As `people`, for total income and the sparse marginals."""
    lines = []
    for delta in (0, DELTA):
        errors = np.array([releases.total_income_error(delta) for _ in range(7 * draws)])
        dense, wide = (
            np.mean([releases.false_industry_pairs(others, delta) for _ in range(draws)])
            for others in (("SEX", "OWN_RENT"), ("EDU", "PINCP_DECILE"))
        )
        real, staying = np.mean([releases.staying_shares(delta) for _ in range(draws)], axis=0)
        lines.append(
            [delta, f"{errors.mean():+.2%}", f"{np.abs(errors).mean():.2%}", f"{dense:.1%}", f"{wide:.1%}", staying]
        )
        yield f"δ = {delta}: error of total income", np.abs(errors).mean(), "≤", 0.015
        yield f"δ = {delta}: false industry pairs", max(dense, wide), "≤", 0.03
        yield f"δ = {delta}: error of the share who stay", abs(staying - real), "≤", 0.1
    header = ["δ", "income: bias", "mean error", "false pairs: dense", "wide", f"share who stay, of {real:.2f}"]
    print_table(header, lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.census", description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--no-sdnist", action="store_true", help="skip the synthetic people, and NIST's scoring")
    options = parser.parse_args()
    if not CENSUS.exists():
        sys.exit(f"The benchmark reads {CENSUS}, which is missing.")
    targets = [*relations(options.draws), *(() if options.no_sdnist else people(options.draws))]
    verdicts = [
        [
            name,
            f"{figure:.4g}",
            f"{sign} {bound}",
            "met" if (figure <= bound if sign == "≤" else figure >= bound) else "MISSED",
        ]
        for name, figure, sign, bound in targets
    ]
    print_table(["target", "measured", "bound", "result"], verdicts)


if __name__ == "__main__":
    main()
