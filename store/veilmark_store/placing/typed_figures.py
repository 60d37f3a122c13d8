"""Reading a figure as people write it. The report's `pasted.js` follows the same rules."""

import math
import re
from decimal import Decimal

from veilmark_store.errors import BadInput

_CURRENCY = re.compile(r"(?:US|AU|CA|NZ|A|C)?\$|[€£¥]|USD|CAD|AUD|EUR|GBP", re.IGNORECASE)
_FIGURE = re.compile(
    r"(?P<sign>[+-]?)\s*"
    r"(?P<number>(?:[1-9][0-9]{0,2}(?:[,\s_'][0-9]{3})+|[0-9]+|(?=\.[0-9]))(?:\.[0-9]*)?(?:e[+-]?[0-9]{1,3})?)\s*"
    r"(?P<scale>k|thousand|mm?|million|bn?|billion)?"
)
_SCALES = {"k": 10**3, "t": 10**3, "m": 10**6, "b": 10**9}


def parse_figure(typed: str, subject: str = "--place") -> float:
    """A figure such as $1,250,000 or 1.25m. A decimal comma is refused, and never guessed."""
    match = _FIGURE.fullmatch(_CURRENCY.sub("", typed, count=1).replace("−", "-").strip().lower())
    if match:
        number = Decimal(match["sign"] + re.sub(r"[,\s_']", "", match["number"]))
        if math.isfinite(value := float(number * _SCALES.get((match["scale"] or "")[:1], 1))):
            return value
    hint = "; a shell drops $1 unless the figure is in single quotes" if typed[:1] in ("", ",") else ""
    raise BadInput(f"{subject} cannot read {typed[:40]!r}: write a figure such as 1250000, '$1,250,000' or 1.25m{hint}")
