"""The service's HTML templates. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from veilmark_store.spec.fields import decimal_text

templates = Environment(
    loader=PackageLoader("veilmark_scheduler.service"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["minute"] = lambda moment: moment[:16].replace("T", " ")
templates.filters["decimal"] = decimal_text
templates.filters["figure"] = lambda value: "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def render(template: str, **values: Any) -> str:
    return templates.get_template(template).render(values).encode(errors="replace").decode()
