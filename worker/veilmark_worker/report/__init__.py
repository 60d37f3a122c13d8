"""`report.html`: one tier's results as one page that needs no network.

It is made after the charge, from DP output and public facts alone, so no value may make it fail. The figures go into
the page as data, and its script draws only the regions in view.
"""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.calibration.result import Calibration
from veilmark_store.objects import Objects
from veilmark_store.periods import month_text
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.scaling import scaling_words
from veilmark_store.spec.statistic import OVERALL, Statistic
from veilmark_store.spec.wording import in_words
from veilmark_worker.drawn import table_name, with_columns
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Section
from veilmark_worker.page_data import FOR_REPORT
from veilmark_worker.report.geography import geography, published_regions
from veilmark_worker.report.trends import trend_section

PAGE_FIGURES = 2_000_000  # a page says so where this leaves something to the CSV files

_PACKAGE = Path(__file__).parents[1]
_SHARED_SCRIPTS = ("common.js", "plots.js", "regions.js", "figures.js", "trend.js", "heat.js", "map.js")


@dataclass(frozen=True)
class Tier:
    """All that one page is made from."""

    number: int
    tables: dict[str, pa.Table]
    statement: dict[str, list[str]] = field(default_factory=dict)
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    warnings: Sequence[str] = ()  # shown at the top


class Report:
    """What the pages of one run's tiers have in common. Without the store, they show no trends."""

    def __init__(self, plan: Plan, objects: Objects | None = None) -> None:
        self._plan, self._objects = plan, objects
        self._regions = published_regions(plan) | geography(plan.region_map, plan.release.regions)

    def page(self, tier: Tier) -> bytes:
        plan, release = self._plan, self._plan.release
        statistics = [self._section(statistic, tier) for statistic in release.statistics]
        folders = [kind_of(statistic).folder for statistic in release.statistics]
        epsilon, least_cap = decimal_text(release.epsilon[tier.number]), min(s.max_weight for s in release.statistics)
        about = {"file": f"{plan.run.release}-{plan.run.period}", "period": plan.run.period, "epsilon": epsilon}
        return (
            _template(tuple(sorted(set(folders))))
            .render(
                folders=folders,
                run=plan.run,
                release=release,
                title=release.title or heading(release.name),
                unit=release.dataset.unit and in_words(re.sub(r"(?i)[_ ]id$", "", release.dataset.unit)),
                scaling=release.dataset.scales and scaling_words(least_cap, release.dataset.delta),
                epsilon=epsilon,
                window=plan.months and (month_text(plan.months[0]), month_text(plan.months[1] - 1)),
                statistics=statistics,
                has_ranges=any("lows" in block for each in statistics for block in each.get("blocks", {}).values()),
                tier=tier,
                data={**about, **self._regions, "statistics": statistics},
            )
            .encode(errors="replace")
        )

    def _section(self, statistic: AnyStatistic, tier: Tier) -> Section:
        release = self._plan.release
        own = {name.partition(".")[2]: table for name, table in tier.tables.items() if _is_of(statistic, name)}
        regions, room = len(self._regions["regions"]), PAGE_FIGURES // len(release.statistics)
        tables = {suffix: _with_unique_regions(table) for suffix, table in own.items()} if release.levels else own
        section = kind_of(statistic).report(tables, regions, room)
        for suffix, block in section.get("blocks", {}).items():
            if self._objects and suffix != OVERALL:
                name, found = table_name(statistic.name, suffix), tier.calibrations.get(statistic.name)
                rows = slice(section["headline"], len(block["values"]), section["size"])
                cap = found.cap if found else None
                block["trend"] = trend_section(
                    self._objects, self._plan, tier.number, name, own[suffix], cap, rows, room
                )
        return {
            "name": statistic.name,
            "kind": statistic.kind,
            "label": statistic_heading(statistic),
            "prefix": statistic.prefix,
            "suffix": statistic.suffix,
            "weighted": release.weighs_rows,
            "files": [f"{table_name(statistic.name, suffix)}.csv" for suffix in own if suffix != FOR_REPORT],
            **section,
        }


def statistic_heading(statistic: Statistic) -> str:
    return statistic.label or heading(statistic.name)


def heading(name: str) -> str:
    words = in_words(name.replace("-", "_"))
    return words[:1].upper() + words[1:]


def _is_of(statistic: Statistic, table: str) -> bool:
    return table.partition(".")[0] == statistic.name


def _with_unique_regions(table: pa.Table) -> pa.Table:
    """Put each region's level before its name, since a state and one of its regions may have the same name."""
    return with_columns(table, region=pc.binary_join_element_wise(table["level"], table["region"], "\0"))


@cache
def _template(kind_folders: tuple[str, ...]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    charts = list(map(_kind_script, kind_folders))
    style = _asset("report.css") + _asset("narrow.css")
    script = "\n".join(
        ['"use strict";', *map(_asset, _SHARED_SCRIPTS), *charts, _asset("section.js"), _asset("page.js")]
    )
    # Only this very script and style may run, and nothing may be fetched.
    policy = f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:; "
    policy += "base-uri 'none'; form-action 'none'"
    return environment.from_string(_asset("report.html"), {"style": style, "script": script, "policy": policy})


def _kind_script(folder: str) -> str:
    """A kind's scripts, joined in one block so that their names cannot clash with another kind's."""
    return "\n".join(["{", *(path.read_text("utf-8") for path in sorted((_PACKAGE / folder).glob("*.js"))), "}"])


def _asset(name: str) -> str:
    return (_PACKAGE / "report/assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
