"""Which of a spec's listed values a key in the data stands for."""

import re
from collections.abc import Sequence

# A number with a point or an exponent. Whole numbers are matched by their digits, so that 007 is not 7.
FRACTION = r"[+-]?((0|[1-9][0-9]*)?\.[0-9]+([eE][+-]?[0-9]{1,2})?|[0-9][eE]-[0-9]{1,2})"
_NUMBER = re.compile(f"{FRACTION}|-?(0|[1-9][0-9]{{0,14}})")
_DAY = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})([ T]00:00:00)?")
_BOOLEANS = (("true", "1", "yes", "on", "t", "y"), ("false", "0", "no", "off", "f", "n"))


class Labels:
    """Categories, regions or a filter's values. A key is the label that it equals, or else one that it respells.

    The answer depends on the key and the labels alone, and a key has at most one label.
    """

    def __init__(self, labels: Sequence[str], decimal: str | None = None) -> None:
        self.labels, self.point = labels, decimal or "."
        self._exact = {label: position for position, label in enumerate(labels)}
        self.aliases = _booleans(labels) | _midnights(labels)  # positions, by a spelling in lower case
        self.numbers: dict[float, int] = {}  # positions, by value
        for position, label in enumerate(labels):
            if _NUMBER.fullmatch(text := label.replace(self.point, ".")):
                self.numbers.setdefault(float(text), position)

    def position(self, key: str) -> int | None:
        if key in self._exact:
            return self._exact[key]
        if key.lower() in self.aliases:
            return self.aliases[key.lower()]
        text = key.replace(self.point, ".")
        return self.numbers.get(float(text)) if re.fullmatch(FRACTION, text) else None


def _midnights(labels: Sequence[str]) -> dict[str, int]:
    """The position of each date label, with and without a time of midnight, which pandas adds to dates."""
    days = {match[1]: position for position, label in enumerate(labels) if (match := _DAY.fullmatch(label))}
    return {day + time: position for day, position in days.items() for time in ("", " 00:00:00", "t00:00:00")}


def _booleans(labels: Sequence[str]) -> dict[str, int]:
    """The label's position for each other spelling of true and false.

    The label `true` matches t, yes, 1 and the like. A label such as `yes` matches only `true`, so that F never matches
    N.
    """
    lowered = [label.lower() for label in labels]
    all_boolean = set(lowered) <= {spelling for spellings in _BOOLEANS for spelling in spellings}
    positions: dict[str, int] = {}
    for word, *others in _BOOLEANS:
        if word in lowered:
            positions |= dict.fromkeys([word, *others], lowered.index(word))
        # Among other labels, a letter may stand for anything.
        elif listed := [each for each in others if each in lowered and (all_boolean or each not in "tyfn")]:
            positions[word] = lowered.index(listed[0])
    return positions
