"""Generated sales, written once under .bench/scale-data and kept for later runs."""

import shutil
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import tomli_w

from benchmarks.peers import ENVIRONMENTS

PERIOD = "2025-12"
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_ZIPS, _REGIONS = 30_000, 3_000


@dataclass(frozen=True)
class Nation:
    """A year of sales in random order, by agents who are ten to an office."""

    rows: int
    agents: int
    text_ids: bool = False
    layout: str = "months"  # or "file" or "csv"
    skewed: bool = False  # one unit has half the rows, and so has one region
    sums: bool = True  # or else each sale counts by itself

    def spec(self):
        words = [self.rows, self.agents, "text" if self.text_ids else "whole", self.layout, "skewed" * self.skewed]
        folder = _made("-".join(map(str, filter(None, ["nation", *words]))), self._write)
        statistics = [
            {"name": f"{per}_{value}", "kind": "quantiles", "value": value, "bounds": [100, 1e10]}
            | ({"sum_per": f"{per}_id"} if self.sums else {})
            for per in (["agent", "office"] if self.sums else ["sale"])
            for value in ("sales_volume", "commission")
        ]
        dataset = {"unit": "brokerage_id", "time": "close_date"}
        regions = {"column": "office_zip", "map": "regions.csv"}
        return _spec(folder, dataset, epsilon=[1, 4], window=12, regions=regions, statistic=statistics)

    def _write(self, folder):
        rng = np.random.default_rng(0)  # simulation only
        lines = (f"{code:05},region {code % _REGIONS}\n" for code in range(_ZIPS))
        (folder / "regions.csv").write_text("code,region\n" + "".join(lines))
        agents = self._agents(rng)
        months = ((month, self._month(rng, agents, month)) for month in np.arange("2025-01", "2026-01", dtype="M8[M]"))
        if self.layout == "file":
            first = next(months)[1]
            with pq.ParquetWriter(folder / "data/all.parquet", first.schema) as writer:
                writer.write_table(first)
                for _, table in months:
                    writer.write_table(table)
            return
        for month, table in months:
            (partition := folder / f"data/month={month}").mkdir()
            if self.layout == "csv":
                pyarrow.csv.write_csv(table, partition / "part-0.csv")
            else:
                pq.write_table(table, partition / "part-0.parquet")

    def _agents(self, rng):
        count = self.agents
        offices = count // 10
        brokerage = (offices // 3 * rng.random(offices) ** 3).astype(np.int64)  # a few are very large
        code = rng.integers(0, _ZIPS, offices)
        if self.skewed:
            brokerage[::2] = 0
            code[: offices // 2] -= code[: offices // 2] % _REGIONS
        office = rng.integers(0, offices, count)
        return pa.table(
            {
                "brokerage_id": self._ids("brokerage", brokerage[office]),
                "office_id": self._ids("office", office),
                "office_zip": pc.utf8_lpad(pa.array(code[office]).cast(pa.string()), 5, "0"),
                "agent_id": self._ids("agent", rng.permutation(count)),
            }
        )

    def _ids(self, prefix, numbers):
        ids = pa.array(1_000_000 + numbers)
        return pc.binary_join_element_wise(prefix, ids.cast(pa.string()), "-") if self.text_ids else ids

    def _month(self, rng, agents, month):
        count = self.rows // 12
        volume = rng.lognormal(12.8, 0.6, count).round(-2)
        sales = {
            "close_date": month.astype("M8[D]") + rng.integers(0, 28, count),
            "sales_volume": volume,
            "commission": (volume * rng.uniform(0.015, 0.03, count)).round(2),
        }
        who = agents.take((len(agents) * rng.random(count) ** 1.5).astype(np.int64))
        return pa.table(dict(zip(who.column_names, who.columns, strict=True)) | sales)


@dataclass(frozen=True)
class Contest:
    """One file for all three libraries. A unit has three rows on average, all in its own region."""

    rows: int
    regions: int = 1_000
    bounds = (1e3, 1e9)
    epsilon = 1

    def file(self):
        return self.spec().with_name("data") / "all.parquet"

    def spec(self, max_weight=3):
        statistic = {"name": "value", "kind": "quantiles", "value": "value", "bounds": self.bounds, "max_margin": 100}
        statistic["max_weight"] = max_weight
        regions = {"column": "region", "values": list(range(self.regions))}
        folder = _made(f"contest-{self.rows}", self._write)
        return _spec(folder, {"unit": "unit"}, epsilon=self.epsilon, regions=regions, statistic=[statistic])

    def spec_with_everything(self):
        """The same with a chosen cap and bounds, borrowing, and two levels above the regions."""
        folder = self.spec().parent
        lines = (f"{code},{code},state {code % 50}\n" for code in range(self.regions))
        (folder / "regions.csv").write_text("code,region,state\n" + "".join(lines))
        statistic = {"name": "value", "kind": "quantiles", "value": "value", "max_margin": 100}
        statistic |= {"bounds": "auto", "max_weight": "auto", "borrow": True}
        regions = {"column": "region", "map": "regions.csv", "levels": ["all", "state"]}
        return _spec(folder, {"unit": "unit"}, "all.toml", epsilon=self.epsilon, regions=regions, statistic=[statistic])

    def _write(self, folder):
        rng = np.random.default_rng(0)  # simulation only
        unit = rng.integers(0, self.rows // 3, self.rows)
        region = rng.integers(0, self.regions, self.rows // 3)[unit]
        value = rng.lognormal(rng.normal(12.8, 0.4, self.regions)[region], 0.8).round(2)
        pq.write_table(pa.table({"unit": unit, "region": region, "value": value}), folder / "data/all.parquet")


def _made(name, write):
    folder = ENVIRONMENTS / "scale-data" / name
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "data").mkdir(parents=True)
        write(draft)
        draft.rename(folder)
    return folder


def _spec(folder, dataset, file="spec.toml", **settings):
    spec = {"name": "sales", "dataset": {"name": "sales", "path": "data/", "budget": 100} | dataset} | settings
    (folder / file).write_text(tomli_w.dumps(spec))
    return folder / file
