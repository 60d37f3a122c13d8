"""python -m benchmarks.plain.totals [RUNS]: sums, means and ratios against the plain figures, and scaled noise."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import SHARED
from benchmarks.plain import data
from benchmarks.plain.prepared import draws

EPSILONS = (1, 4)
CAREFUL_BOUNDS = [(0, 250_000), (0, 500_000), (-10_000, 1_000_000)]


def census() -> pd.DataFrame:
    """Each person's income and industry. A person is one row."""
    people = pd.read_csv(SHARED / "data" / "nist_acs_national2019.csv.gz", na_values="N").dropna(
        subset=["PINCP", "INDP_CAT"]
    )
    return pd.DataFrame({"region": pd.factorize(people["INDP_CAT"], sort=True)[0], "value": people["PINCP"]})


def _melbourne_ratio(over: str) -> tuple[pd.DataFrame, tuple[int, ...]]:
    sales = pd.read_csv(SHARED / "data" / "melbourne_sales.csv.gz").query("Method in ['S', 'SP', 'SA']")
    sales = sales.dropna(subset=["Price", over, "Regionname", "SellerG"])
    sample = data.Sample.of("", sales, "SellerG", "Regionname", "Price", (0, 1), lambda name: "Metro" in name)
    return sample.rows.assign(over=sales[over].to_numpy()), sample.scored


def _commissions() -> pd.DataFrame:
    """A made-up rate that varies by brokerage and by sale, on the demo's sales per agent."""
    rows, random = data.demo_agents().rows, np.random.default_rng(0)  # it makes sample data, and no privacy noise
    rates = random.normal(0.025, 0.002, rows["unit"].max() + 1)[rows["unit"]] + random.normal(0, 0.003, len(rows))
    return rows.assign(over=rows["value"], value=rows["value"] * rates)


def _cases() -> Iterator[tuple[str, str, pd.DataFrame, tuple[int, ...] | None]]:
    for kind in ("sum", "mean"):
        for sample in (data.lahman(), data.melbourne(), data.demo_agents(), data.demo_offices(), data.wages()):
            yield kind, sample.name, sample.rows, sample.scored
        yield kind, "census incomes", census(), None
    lahman = data.lahman().rows
    yield "sum", "Lahman, less the mean", lahman.assign(value=lahman["value"] - 1e6), None
    yield "ratio", "Melbourne, per room", *_melbourne_ratio("Rooms")
    yield "ratio", "Melbourne, per m² built", *_melbourne_ratio("BuildingArea")
    yield "ratio", "demo commission rate", _commissions(), None
    yield "ratio", "Lahman, per season", lahman.assign(over=1), None
    yield "ratio", "census, per person", census().assign(over=1), None


def _plain(kind: str, rows: pd.DataFrame) -> np.ndarray:
    groups = rows.groupby("region")
    return (groups["value"].sum() / groups["over"].sum() if kind == "ratio" else groups["value"].agg(kind)).to_numpy()


def _published(rows: pd.DataFrame, keys: dict, epsilon: float, runs: int, **terms) -> dict[str, np.ndarray]:
    """Each column as an array of runs by regions."""
    tables = [table.sort_values("region", kind="stable") for table in draws(rows, keys, epsilon, runs, **terms)]
    return {name: np.array([table[name] for table in tables], float) for name in ("value", "low", "high")}


def _scores(value: np.ndarray, low: np.ndarray, high: np.ndarray, plain: np.ndarray) -> dict[str, float]:
    """Over the published figures. The width is against the symmetric relative interval that just holds 85% of them."""
    shown = ~np.isnan(value)
    value, low, high, plain = (np.broadcast_to(each, shown.shape)[shown] for each in (value, low, high, plain))
    if not len(value):
        return {"withheld": 100}
    errors, size = np.abs(value - plain), np.abs(plain)
    return {
        "withheld": 100 * (1 - shown.mean()),
        "error": 100 * errors.sum() / size.sum(),
        "bias": 100 * (value - plain).sum() / size.sum(),
        "held": 100 * np.mean((low <= plain) & (plain <= high)),
        "width": np.median((high - low) / size) / (2 * np.quantile(errors / size, 0.85)),
    }


def against_plain(runs: int, only: str = "") -> pd.DataFrame:
    scores = {}
    for kind, name, rows, scored in _cases():
        if only in f"{kind} {name}":
            keys = {"kind": kind, "value": "value"} | ({"over": "over"} if kind == "ratio" else {})
            chosen = list(scored or range(rows["region"].max() + 1))
            for epsilon in EPSILONS:
                drawn = {name: each[:, chosen] for name, each in _published(rows, keys, epsilon, runs).items()}
                scores[kind, name, epsilon] = _scores(**drawn, plain=_plain(kind, rows)[chosen])
    return pd.DataFrame(scores).T.rename_axis(["kind", "data", "ε"])


def _opendp_means(rows: pd.DataFrame, bounds: tuple[float, float], epsilon: float, runs: int) -> np.ndarray:
    """A noisy sum over a noisy count, with half of ε each, since the number of people is private too."""
    import opendp.prelude as dp

    dp.enable_features("contrib")
    people = dp.vector_domain(dp.atom_domain(T=float, nan=False)), dp.symmetric_distance()
    total = people >> dp.t.then_clamp(tuple(map(float, bounds))) >> dp.t.then_sum()
    count = people >> dp.t.then_count()
    total, count = (
        dp.binary_search_chain(lambda scale, of=of: of >> dp.m.then_laplace(scale), 1, epsilon / 2)
        for of in (total, count)
    )
    groups = [values.tolist() for _, values in rows.groupby("region")["value"]]
    return np.array([[np.clip(total(each) / max(count(each), 1), *bounds) for each in groups] for _ in range(runs)])


def beside_opendp(runs: int) -> pd.DataFrame:
    """On the industries that Veilmark publishes in each run, so that withholding gains it nothing."""
    rows, scores = census(), {}
    plain = _plain("mean", rows)
    for epsilon in EPSILONS:
        ours = _published(rows, {"kind": "mean", "value": "value"}, epsilon, runs)["value"]
        figures = {"Veilmark, auto": ours}
        figures |= {
            f"OpenDP, {low:,} to {high:,}": _opendp_means(rows, (low, high), epsilon, runs)
            for low, high in CAREFUL_BOUNDS
        }
        for name, values in figures.items():
            found = _scores(np.where(np.isnan(ours), np.nan, values), ours, ours, plain)
            scores[epsilon, name] = {key: found[key] for key in ("withheld", "error", "bias")}
    return pd.DataFrame(scores).T.rename_axis(["ε", "mean income by industry"])


def scaled(runs: int) -> pd.DataFrame:
    """Melbourne's box plots: the mean distance, in points, from a value's range of ranks to the one asked for.

    Nothing is withheld, so that the noisiest values count too.
    """
    sample, scores = data.melbourne(), {}
    ordered = [np.sort(values) for values in sample.values_by_region()]
    for large_units, cap in (("weigh", "auto"), ("scale", 30), ("scale", 10)):
        keys = {"kind": "quantiles", "value": "value", "bounds": sample.bounds, "max_weight": cap, "max_margin": 100}
        for epsilon in EPSILONS:
            table = pd.concat(draws(sample.rows, keys, epsilon, runs, large_units=large_units))
            table = table[table["region"].isin(sample.scored)]
            shown, errors, held = table.dropna(subset="value"), [], []
            for row in shown.itertuples():
                values = ordered[row.region]
                least, most = (np.searchsorted(values, row.value, side) / len(values) for side in ("left", "right"))
                errors.append(100 * max(least - row.quantile, row.quantile - most, 0))
                held.append(row.low <= np.quantile(values, row.quantile) <= row.high)
            whole = (sample.rows["unit"].value_counts() <= cap).mean() if large_units == "scale" else 1
            scores[large_units, cap, epsilon] = {
                "rank error": np.mean(errors),
                "held": 100 * np.mean(held),
                "units with the whole ε": 100 * whole,
            }
    return pd.DataFrame(scores).T.rename_axis(["large_units", "max_weight", "ε"])


def main(runs: int = 30) -> None:
    for table in (against_plain, beside_opendp, scaled):
        print(table(runs).round(2).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
