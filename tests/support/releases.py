"""A small generated dataset, specs for it, and runs that need no other process."""

import numpy as np
import pandas as pd
import tomli_w

from veilmark import Run
from veilmark_scheduler.reconciler import Observer, Reconciler
from veilmark_steward.run.driving import poll
from veilmark_steward.run.stores import release_and_store
from veilmark_store.ledger import Ledger
from veilmark_store.periods import period_label
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_worker.tasks import perform

MONTHS = ("2025-01", "2025-02", "2025-03")
PRICE = {"name": "price", "kind": "quantiles", "value": "price", "bounds": [1000, 1e8], "max_margin": 100}
MIX = {"name": "mix", "kind": "mwem", "columns": {"type": ["house", "unit"], "rooms": {"edges": [2, 4]}}}
HOMES = {"name": "homes", "kind": "count"}


def sales(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "brokerage": rng.zipf(1.3, rows) % 200,
            "agent": rng.integers(0, 4, rows),
            "state": rng.choice(["CA", "OR", "TX"], rows),
            "closed": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), unit="D"),
            "price": np.round(rng.lognormal(13, 0.6, rows), 2),
            "type": rng.choice(["house", "unit"], rows),
            "rooms": rng.integers(1, 6, rows),
        }
    )


def write_months(folder, frame):
    for month, rows in frame.groupby(frame["closed"].dt.strftime("%Y-%m")):
        (folder / f"month={month}").mkdir(parents=True, exist_ok=True)
        rows.to_parquet(folder / f"month={month}" / "part-0.parquet", index=False)


def write_spec(folder, dataset=None, **changes):
    """A spec for `folder/sales`. None removes a key."""

    def kept(table):
        return {key: value for key, value in table.items() if value is not None}

    terms = {"name": "sales", "path": "sales", "unit": "brokerage", "time": "closed", "budget": 10} | (dataset or {})
    regions = {"column": "state", "values": ["CA", "OR", "WA"]}
    spec = {"name": "prices", "epsilon": 1, "dataset": kept(terms), "regions": regions, "statistic": [PRICE]} | changes
    path = folder / f"{spec['name']}.toml"
    path.write_text(tomli_w.dumps(kept(spec)), encoding="utf-8")
    return path


class Inline:
    """An executor that performs each task at once, in this process."""

    def __init__(self, deliveries=1):
        self.deliveries, self.sent, self._troubles = deliveries, [], {}

    def active(self, tasks):
        return set()

    def send(self, task):
        self.sent.append(task)
        for _ in range(self.deliveries):
            self._troubles[task.id] = perform(task)

    def trouble(self, task):
        return self._troubles.pop(task.id, None)

    def wait(self, seconds):
        pass


def reconciler(spec, period=None, *, revision=1, store=None, executor=None, trigger="command", observer=None):
    release, objects = release_and_store(spec, store)
    records = RunRecords(objects, RunId(release.name, period_label(release, period), revision))
    request, _ = records.request(trigger, None)
    ledger = Ledger(objects, release.dataset.name)
    return records, Reconciler(records, ledger, release, request, executor or Inline(), observer or Observer())


def run_inline(spec, period=None, **options):
    records, driver = reconciler(spec, period, **options)
    poll(driver.step, Inline())
    return Run(Published.of(records.objects, records.run))
