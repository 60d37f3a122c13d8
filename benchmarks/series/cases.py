"""Real sales month by month, and generated ones in which it is known what changed."""

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import SHARED
from benchmarks.series.simulation import Case
from veilmark_store.periods import month_number

PRICES = {"kind": "quantiles", "value": "value", "bounds": [50_000, 2e7], "max_weight": 1}
COUNT = {"kind": "count", "max_weight": 1}
START = month_number(2020, 1)


def _sales(rows, dates, unit, region, value):
    columns = {"month": month_number(dates.dt.year, dates.dt.month), "unit": unit, "region": rows[region]}
    return pd.DataFrame(columns | {"value": rows[value]}).dropna()


def melbourne(**keys):
    """A year's sales each month from 2017-04, protecting the agency."""
    rows = pd.read_csv(SHARED / "data" / "melbourne_sales.csv.gz").query("Method in ['S', 'SP', 'SA']")
    rows = _sales(rows, pd.to_datetime(rows["Date"], format="%d/%m/%y"), rows["SellerG"], "Regionname", "Price")
    return Case(rows, range(month_number(2017, 4), month_number(2018, 4)), 12, PRICES | keys)


def king_county(window):
    """Each zip's sales, protecting the sale."""
    rows = pd.read_csv(SHARED / "data" / "king_county_sales.csv.gz", dtype={"zipcode": str})
    rows = _sales(rows, pd.to_datetime(rows["date"]), rows.index, "zipcode", "price")
    return Case(rows, range(month_number(2014, 4) + window, month_number(2015, 5)), window, PRICES)


def generated(levels, statistic=PRICES, *, window=1, rows=400, regions=30, same_rows=False, seed=0):
    """Each month's prices, or for a count its number of rows, are `levels` times the usual."""
    random, months = np.random.default_rng(seed), []  # it makes sample data, and no privacy noise
    usual = random.normal(13.5, 0.3, regions)
    for month, level in enumerate([levels[0]] * (window - 1) + list(levels), START - window + 1):
        random = np.random.default_rng(seed + 1) if same_rows else random
        counted = statistic["kind"] == "count"
        region = np.repeat(np.arange(regions), random.poisson(rows / window * (level if counted else 1), regions))
        value = level * random.lognormal(usual[region], 0.6)
        months.append(pd.DataFrame({"month": month, "region": region.astype(str), "value": value}))
    sales = pd.concat(months, ignore_index=True)
    return Case(sales.assign(unit=sales.index), range(START, START + len(levels)), window, statistic)
