"""A study's charts, as SVG. Each says that it is not private, since a picture is easily copied out of its page."""

import base64
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from veilmark_worker.study.measures import measure, number

Case = dict[str, Any]

_COLOURS = ("#0b6aa8", "#d2691e", "#2e8b57")
_TRUE = "#333333"
_TITLES = {"mad": "MAD around the median", "rank_error": "Rank error, percentile points"}
_LOGARITHMIC = ("mad", "max_error", "l1_error", "outside_l1_error", "kl_divergence")
_PER_ROW = 3
_MOST_LABELS = 12
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Set the charts' style, and silence warnings, which could quote the data in a worker's log."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        yield


def curves(
    cases: Sequence[Case], methods: Sequence[str], names: Sequence[str], target: float, recommended: str | None
) -> str:
    """Each measure against ε, with its 95% interval."""
    figure, panels = _panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        for method, colour in zip(methods, _COLOURS, strict=False):
            own = [case for case in cases if case["method"] == method]
            epsilon, means, intervals = (_column(own, key) for key in ("epsilon", name, f"{name}_interval"))
            # A logarithmic axis cannot show an interval that reaches zero.
            below = np.minimum(intervals, 0.9 * means) if name in _LOGARITHMIC else intervals
            axes.errorbar(epsilon, means, [below, intervals], marker="o", ms=3, color=colour, label=method)
        if name == "max_error" and own[0].get("error_bound"):
            axes.plot(epsilon, _column(own, "error_bound"), "--", color=_TRUE, label="theorem's bound")
        if name == "accuracy":
            axes.axhline(target, linestyle="--", color=_TRUE, linewidth=1, label="target")
            if recommended:
                axes.axvline(float(recommended), linestyle=":", color=_TRUE, label=f"recommended ε = {recommended}")
        _dress(axes, name, epsilon, _column(cases, name))
    _legend(figure, panels)
    return _image(figure)


def boxes(methods: dict[str, Case]) -> str:
    """The truth and single draws of each method, on one scale."""
    figure, panels = _panels(len(methods), sharey=True)
    for axes, colour, (method, example) in zip(panels, _COLOURS, methods.items(), strict=False):
        shown = [example["true"], *([example["weighted"]] if example["weighted"] != example["true"] else [])]
        labels = ["true", "weighted"][: len(shown)] + [f"draw {place + 1}" for place in range(len(example["draws"]))]
        for place, values in enumerate([*shown, *example["draws"]]):
            _box(axes, place, example["quantiles"], values, _TRUE if place < len(shown) else colour)
        axes.set_xticks(range(len(labels)), labels)
        axes.set_title(f"{method}: {', '.join(f'{100 * level:g}%' for level in example['quantiles'][:9])}")
        axes.grid(axis="y", alpha=0.25)
    true = np.array(next(iter(methods.values()))["true"])
    everything = np.concatenate([np.ravel([each["true"], *each["draws"]]) for each in methods.values()])
    _scale(panels[0], everything, logarithmic=true.min() > 0)
    return _image(figure)


def bars(views: Sequence[tuple[Case, dict[str, list[float]]]]) -> str:
    """Answers by one column: the truth as bars, and each method's draw as points."""
    figure, panels = _panels(len(views))
    for axes, (view, drawn) in zip(panels, views, strict=True):
        places = np.arange(len(view["true"]))
        axes.stairs(np.array(view["true"], float), np.append(places, len(places)) - 0.5, fill=True, color="#d5d9dd")
        axes.patches[0].set_label("true")
        for (method, values), colour, marker in zip(drawn.items(), _COLOURS, "oxs", strict=False):
            axes.plot(places, values, marker, ms=4, color=colour, label=method)
        _label(axes.xaxis, view["labels"][0] if view["labels"] else ["all"])
        axes.set_title(_wrapped(view["name"]))
        axes.set_xlabel("" if view["kind"] == "marginal" else "".join(view["columns"]))
    _legend(figure, panels)
    return _image(figure)


def heat_maps(view: Case, drawn: dict[str, list[float]]) -> str:
    """Answers by two columns, in the truth's scale of colours."""
    figure, panels = _panels(1 + len(drawn), per_row=4, sharey=True)
    shape, true = list(map(len, view["labels"])), np.array(view["true"], float)
    low, high = np.nanmin(true), np.nanmax(true)
    scale: Any = {"cmap": "Blues", "vmin": 0 if view["kind"] == "marginal" else low, "vmax": high}
    if low < 0 < high:
        scale = {"cmap": "RdBu", "vmin": -max(-low, high), "vmax": max(-low, high)}
    for axes, (title, values) in zip(panels, {"true": true, **drawn}.items(), strict=True):
        cells = np.where(np.isnan(true), np.nan, np.array(values, float)).reshape(shape)
        image = axes.imshow(cells, aspect="auto", interpolation="none", **scale)
        axes.set(title=title, xlabel=_wrapped(view["columns"][1]))
        _label(axes.xaxis, view["labels"][1])
    _label(panels[0].yaxis, view["labels"][0])
    panels[0].set_ylabel(_wrapped(view["columns"][0]))
    figure.colorbar(image, ax=panels)
    return _image(figure)


def _panels(count: int, per_row: int = _PER_ROW, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / per_row)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(min(11, 5.5 * columns), 0.3 + 2.7 * rows), layout="constrained")
    figure.suptitle("NOT PRIVATE", x=0.995, ha="right", color="#a4161a", fontsize=8)
    first = figure.add_subplot(rows, columns, 1)
    others = (figure.add_subplot(rows, columns, at + 1, sharey=first if sharey else None) for at in range(1, count))
    panels = [first, *others]
    for axes in panels[1:] if sharey else ():
        axes.tick_params(labelleft=False)
    return figure, panels


def _dress(axes: Axes, name: str, epsilon: Any, means: Any) -> None:
    axes.set(title=_wrapped(_TITLES.get(name, measure(name).title)), xlabel="ε of the tier")
    axes.grid(alpha=0.25)
    if epsilon.max() > 30 * epsilon.min():
        # The limits are given, since a measure that is undefined everywhere has no point to set them.
        axes.set_xlim(epsilon.min() / 1.3, epsilon.max() * 1.3)
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: number(value)), minor_locator=NullLocator())
    drawn = np.concatenate([means, *(line.get_ydata() for line in axes.lines)]).astype(float)
    _scale(axes, drawn, logarithmic=name in _LOGARITHMIC or name.startswith("query."))
    if name == "accuracy":
        low, high = axes.get_ylim()
        # Below zero, accuracy means nothing.
        axes.set_ylim(max(low, 0), min(high, 1 + (1 - max(low, 0)) / 30))
    elif axes.get_yscale() == "linear":
        axes.set_ylim(bottom=0)
    if measure(name).percent:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{number(100 * value, 5)}%"))


def _scale(axes: Axes, values: Any, logarithmic: bool) -> None:
    low, high = np.nanmin(values), np.nanmax(values)
    if logarithmic and low > 0 and high > 20 * low:
        axes.set_yscale("log")
        steps = (1,) if high > 500 * low else (1, 3)
        axes.yaxis.set(major_locator=LogLocator(subs=steps, numticks=12), minor_locator=NullLocator())
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6))
    plain = FuncFormatter(lambda value, _: number(value, 5))
    axes.yaxis.set_major_formatter(EngFormatter(sep="") if 1e4 <= high < 1e9 else plain)


def _box(axes: Axes, place: int, levels: list[float], values: list[float], colour: str) -> None:
    lower, upper = np.interp([0.25, 0.75], levels, values)
    axes.vlines(place, values[0], values[-1], color=colour, linewidth=1)
    axes.fill_between([place - 0.3, place + 0.3], lower, upper, color=colour, alpha=0.2)
    widths = np.where(np.abs(np.array(levels) - 0.5) <= 0.25, 0.3, 0.12)
    axes.hlines(values, place - widths, place + widths, color=colour, linewidth=1.2)


def _label(axis: Any, labels: Sequence[str]) -> None:
    places = range(0, len(labels), math.ceil(len(labels) / _MOST_LABELS))
    texts = [_printable(labels[place][:18]) for place in places]
    crowded = axis.axis_name == "x" and max(map(len, texts)) * len(texts) > 30
    axis.set_ticks(places, texts, **({"rotation": 40, "ha": "right"} if crowded else {}))


def _legend(figure: Figure, panels: Sequence[Axes]) -> None:
    entries = {label: line for axes in panels for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=len(entries))


def _column(cases: Sequence[Case], key: str) -> Any:
    return np.array([case.get(key) for case in cases], float)


def _wrapped(text: str) -> str:
    return textwrap.fill(_printable(text), 40, max_lines=2, placeholder="…")


def _printable(text: str) -> str:
    """Replace control characters with spaces, since XML cannot hold them."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Creator": None, "Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
