"""Data sets in one shape: a row for each value, with its unit and its region."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import SHARED


@dataclass(frozen=True)
class Sample:
    """`rows` has the columns unit, region and value. Units and regions are numbered from 0."""

    name: str
    rows: pd.DataFrame
    bounds: tuple[float, float]
    scored: tuple[int, ...]  # the regions whose errors count; the others are still weighed and drawn

    @classmethod
    def of(cls, name, rows, unit, region, value, bounds, scored=None):
        rows = rows[[unit, region, value]].dropna()
        regions, names = pd.factorize(rows[region], sort=True)
        numbered = {"unit": pd.factorize(rows[unit])[0], "region": regions, "value": rows[value].to_numpy(float)}
        counted = tuple(number for number, each in enumerate(names) if scored is None or scored(each))
        return cls(name, pd.DataFrame(numbered), bounds, counted)

    @property
    def regions(self) -> int:
        return int(self.rows["region"].max()) + 1

    def values_by_region(self) -> list[np.ndarray]:
        return [values.to_numpy() for _, values in self.rows.groupby("region")["value"]]


def _shared(name: str, **options) -> pd.DataFrame:
    return pd.read_csv(SHARED / "data" / f"{name}.csv.gz", **options)


@cache
def lahman() -> Sample:
    """Baseball salaries from 2000 on, by league. Players with long careers are paid far more."""
    rows = _shared("lahman_salaries").query("yearID >= 2000 and salary > 0")
    return Sample.of("Lahman", rows, "playerID", "lgID", "salary", (10_000, 1e8))


@cache
def melbourne() -> Sample:
    """House prices by agency, of which five hold 40% of the rows. The five metropolitan regions are scored."""
    rows = _shared("melbourne_sales").query("Method in ['S', 'SP', 'SA']")
    return Sample.of(
        "Melbourne", rows, "SellerG", "Regionname", "Price", (50_000, 2e7), lambda name: name.endswith("Metropolitan")
    )


@cache
def _demo_sales() -> pd.DataFrame:
    from veilmark_steward.demo.brokerages import write_brokerage_release

    with tempfile.TemporaryDirectory() as folder:
        write_brokerage_release(Path(folder))
        sales = pd.read_parquet(Path(folder, "sales")).query("status == 'closed' and close_date >= '2025'")
        regions = pd.read_csv(Path(folder, "regions.csv"), dtype=str).set_index("code")["region"]
    return sales.assign(region=sales["office_zip"].map(regions))


def _demo(name: str, entity: str, bounds: tuple[float, float]) -> Sample:
    sums = _demo_sales().groupby(["brokerage_id", "region", entity])["sales_volume"].sum().reset_index()
    return Sample.of(name, sums, "brokerage_id", "region", "sales_volume", bounds)


@cache
def demo_agents() -> Sample:
    """The demo's sales per agent, which do not depend on the size of the brokerage."""
    return _demo("demo agents", "agent_id", (1000, 1e9))


@cache
def demo_offices() -> Sample:
    """The demo's sales per office. Large brokerages have larger offices."""
    return _demo("demo offices", "office_id", (1000, 1e10))


@cache
def lahman_teams() -> Sample:
    """All salaries by decade, protecting the team: 35 units, nearly all of them large."""
    rows = _shared("lahman_salaries").query("salary > 0").assign(decade=lambda rows: rows["yearID"] // 10)
    return Sample.of("Lahman, by team", rows, "teamID", "decade", "salary", (10_000, 1e8))


@cache
def wages() -> Sample:
    """Daily wages in two years, protecting the firm. Larger firms pay more."""
    rows = _shared("kss_test", header=None, usecols=range(4), names=["worker", "firm", "year", "log_wage"])
    return Sample.of("wages, by firm", rows.assign(wage=np.exp(rows["log_wage"])), "firm", "year", "wage", (1, 10_000))


def generated(name: str, sizes: np.ndarray, regions: int, shift: Callable[[np.ndarray], np.ndarray], seed: int = 0):
    """Units of these sizes. A log value is `shift` of its unit's size, plus the unit's own level and the row's."""
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    unit = np.repeat(np.arange(len(sizes)), sizes)
    home = random.integers(regions, size=len(sizes))[unit]
    region = np.where(random.random(len(unit)) < 0.7, home, random.integers(regions, size=len(unit)))
    logs = (shift(sizes) + random.normal(0, 0.3, len(sizes)))[unit] + random.normal(10, 0.7, len(unit))
    rows = pd.DataFrame({"unit": unit, "region": region, "value": np.exp(logs).round()})
    return Sample.of(name, rows, "unit", "region", "value", (0, 1e8))


def generated_samples(seed: int) -> list[Sample]:
    """Sizes and trends of several kinds. None of them was used to set the constants of the first round."""
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise

    def pareto(units, power, most):
        return np.minimum(most, random.random(units) ** (-1 / power)).astype(int)

    return [
        generated("equal sizes", np.full(2000, 24), 4, np.zeros_like, seed),
        generated("power law, rising", pareto(10_000, 1.2, 5000), 6, lambda sizes: 0.1 * np.log2(sizes), seed),
        generated("power law, falling", pareto(4000, 0.9, 2000), 3, lambda sizes: -0.1 * np.log2(sizes), seed),
        generated("power law, flat", pareto(20_000, 1.1, 5000), 12, np.zeros_like, seed),
        generated("short careers", random.geometric(0.2, 2500), 1, lambda sizes: 0.25 * np.log2(sizes), seed),
        generated("two sizes", np.repeat([2, 40], [5000, 400]), 4, lambda sizes: 0.6 * (sizes > 2), seed),
    ]


@cache
def samples(seed: int = 0) -> list[Sample]:
    return [lahman(), melbourne(), demo_agents(), demo_offices(), wages(), lahman_teams(), *generated_samples(seed)]
