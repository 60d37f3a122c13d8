"""Words and numbers that `plan` and `show` put to people."""

GUARANTEE_NOTES = {
    "zcdp": "zcdp: zero-concentrated differential privacy, which gives (ε, δ)",
    "conditional": "conditional: it holds only given facts that are not protected, which the statement names",
    "random": "random: this is not ε-differential privacy, and it fails for unusual data",
    "none": "none: the noise is sized from the data, so there is no formal privacy guarantee",
}


def percent(quantile: float) -> str:
    return f"{quantile * 100:g}%"


def figure(value: float) -> str:
    return f"{value:,.15g}"


def printable(text: str) -> str:
    """Users' text, with nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
