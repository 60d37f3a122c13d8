"""`report.html`: one tier's results as one page that needs no network.

It is made after the charge, from DP output and public facts alone, so no value may make it fail. The figures go into
the page as data, and its script draws only the regions in view.
"""

import base64
import hashlib
from functools import cache
from pathlib import Path

import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.periods import month_text
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Section
from veilmark_worker.report.geography import geography

PAGE_FIGURES = 2_000_000  # a page says so where this leaves something to the CSV files

_PACKAGE = Path(__file__).parents[1]


class Report:
    """What the pages of one run's tiers have in common."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._geography = geography(plan.region_map, plan.release.regions)

    def page(self, tier: int, tables: dict[str, pa.Table], statement: dict[str, list[str]]) -> bytes:
        plan, regions = self._plan, self._plan.region_map.regions
        statistics = [self._section(statistic, tables) for statistic in plan.release.statistics]
        folders = [kind_of(statistic).folder for statistic in plan.release.statistics]
        return (
            _template(tuple(sorted(set(folders))))
            .render(
                folders=folders,
                run=plan.run,
                release=plan.release,
                epsilon=decimal_text(plan.release.epsilon[tier]),
                window=plan.months and (month_text(plan.months[0]), month_text(plan.months[1] - 1)),
                statistics=statistics,
                statement=statement,
                data={"regions": regions, **self._geography, "statistics": statistics},
            )
            .encode(errors="replace")
        )

    def _section(self, statistic: AnyStatistic, tables: dict[str, pa.Table]) -> Section:
        names = [name for name in tables if name.partition(".")[0] == statistic.name]
        own = {name.partition(".")[2]: tables[name] for name in names}
        regions, room = len(self._plan.region_map.regions), PAGE_FIGURES // len(self._plan.release.statistics)
        if self._plan.release.levels:
            own = {name: table.filter(pc.equal(table["level"], FINEST)) for name, table in own.items()}
        about = {"name": statistic.name, "kind": statistic.kind, "files": [f"{name}.csv" for name in names]}
        return about | kind_of(statistic).report(own, regions, 0 if statistic.by else room)


@cache
def _template(kind_folders: tuple[str, ...]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    charts = [(_PACKAGE / folder / "report.js").read_text(encoding="utf-8") for folder in kind_folders]
    style = _asset("report.css")
    script = "\n".join(['"use strict";', _asset("common.js"), *charts, _asset("map.js"), _asset("page.js")])
    # Only this very script and style may run, and nothing may be fetched.
    policy = f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:; "
    policy += "base-uri 'none'; form-action 'none'"
    return environment.from_string(_asset("report.html"), {"style": style, "script": script, "policy": policy})


def _asset(name: str) -> str:
    return (_PACKAGE / "report/assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
