"""A commented spec, drafted from column names and types. The public facts are left for the steward to state."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping

import tomli_w

_NUMERIC = ("INT", "DOUBLE", "FLOAT", "DECIMAL")
# What such a column tends to be called, most telling first.
_UNIT = ("broker", "agency", "seller", "worker", "person", "customer", "user", "firm", "(^|_)id$")
_TIME = ("date", "time", "month")
_REGION = ("region", "state", "zip", "postcode", "puma", "county")
_VALUE = ("price", "volume", "amount", "sales", "income", "inc", "wage", "salary", "pay", "value")
_CATEGORY = ("type", "sex", "categor", "class", "status")

_TEMPLATE = """\
# Drafted from column names and types alone. Regions and categories are published, so take them from
# public knowledge, never from the data.
{columns}
name = {name}
epsilon = 1   # what one run costs; `veilmark plan` shows the accuracy that it buys
# window = 12   # months of data, ending with the period; needs time

[dataset]
name = {name}
path = {path}
store = {store}   # holds the ledger; another store would give the dataset a second budget
max_dropped = 0.99   # refuses an empty period before its charge; lower it to the share of rows that may be unusable
# FILL IN who is protected, with one of these:
# unit = {unit}
# one_row_per_unit = true
# With unit, say whether 007 and 7 are one unit ("numbers") or two ("text"):
# unit_ids = "numbers"
# FILL IN the total ε that this dataset may ever spend:
# budget = 12
# To publish by month, quarter or year:
# time = {time}
# date_format = "%d/%m/%y"   # unless dates begin with a four-digit year
{settings}
# To publish by region:
# [regions]
# column = {region}
# values = ["A", "B"]   # or map = "regions.csv"

[[statistic]]
name = {statistic}
kind = "quantiles"
value = {value}
bounds = "auto"       # 3% of ε finds where the values lie; or state the lowest and highest, such as [0, 1e9]
max_weight = "auto"   # with unit, 13% of ε chooses how much one unit may count

# For a synthetic table of counts:
# [[statistic]]
# name = "table"
# kind = "mwem"
# max_weight = "auto"
# columns = {{ {category} = ["a", "b"], {value} = {{ edges = [10, 100] }} }}
"""


def draft_spec(path: str, store: str, columns: Mapping[str, str], settings: Mapping[str, object]) -> str:
    numeric = [name for name, type in columns.items() if any(word in type for word in _NUMERIC)]
    dates = [name for name, type in columns.items() if type.startswith(("DATE", "TIMESTAMP"))]
    measured = [name for name in numeric if not _likely([name], (*_UNIT, *_REGION))]
    value = _likely(columns, _VALUE) or next(iter(measured or numeric or columns))
    guesses = {
        "name": _name([part for part in path.split("/") if not re.search(r"[*?\[=]", part)][-1:], "dataset"),
        "path": path,
        "store": store,
        "unit": _likely(columns, _UNIT),
        "time": _likely(dates or columns, _TIME) or next(iter(dates), None),
        "region": _likely(columns, _REGION),
        "statistic": _name([value.lower()], "values"),
        "value": value,
        "category": _likely(columns, _CATEGORY),
    }
    listing = ", ".join(f"{_quoted(name)} ({type.lower()})" for name, type in columns.items())
    hint = "" if "missing" in settings else '# missing = ["N/A"]   # text that stands for no value\n'
    return _TEMPLATE.format(
        columns=textwrap.fill(f"Columns: {listing}", 118, initial_indent="# ", subsequent_indent="# "),
        settings=hint + tomli_w.dumps(settings),
        **{key: _quoted(guess or "COLUMN") for key, guess in guesses.items()},
    )


def _likely(names: Iterable[str], patterns: Iterable[str]) -> str | None:
    return next((name for pattern in patterns for name in names if re.search(pattern, name, re.IGNORECASE)), None)


def _name(texts: list[str], default: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", "".join(texts).partition(".")[0])[:60].strip("-_") or default


def _quoted(text: str) -> str:
    """The text as a TOML string. JSON's quoting is valid TOML."""
    return json.dumps(text, ensure_ascii=False)
