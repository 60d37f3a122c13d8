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

from veilmark_store.periods import month_text
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.fields import decimal_text
from veilmark_worker.report.figures import sections
from veilmark_worker.report.geography import geography

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("common.js", "boxplots.js", "heatmaps.js", "map.js", "page.js")


class Report:
    """What the pages of one run's tiers have in common."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._geography = geography(plan.region_map, plan.release.regions)

    def page(self, tier: int, tables: dict[str, pa.Table], statement: dict[str, list[str]]) -> bytes:
        plan, regions = self._plan, self._plan.region_map.regions
        statistics = sections(plan.release, len(regions), tables)
        template = _template()
        return template.render(
            run=plan.run,
            release=plan.release,
            epsilon=decimal_text(plan.release.epsilon[tier]),
            window=plan.months and (month_text(plan.months[0]), month_text(plan.months[1] - 1)),
            statistics=statistics,
            statement=statement,
            data={"regions": regions, **self._geography, "statistics": statistics},
        ).encode(errors="replace")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    style, script = _asset("report.css"), '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    # Only this very script and style may run, and nothing may be fetched.
    policy = f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:; "
    policy += "base-uri 'none'; form-action 'none'"
    return environment.from_string(_asset("report.html"), {"style": style, "script": script, "policy": policy})


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
