"""Box plots and counts with `max_weight = "auto"`, beside fixed caps, and how often their intervals hold."""

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import QUANTILES, rank_errors
from benchmarks.boxplots.report import table, target
from benchmarks.plain.data import samples
from benchmarks.plain.drawing import Drawer

EPSILONS = (1, 4)
AUTO = {"max_weight": "auto"}
FIXED_CAPS = (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096)
FIRST_ROUNDS = 20
_BOX_PLOTS = 40  # at least, for each setting
_RANK_ERRORS = {"Lahman": (0.9, 0.4), "Melbourne": (9.5, 6.8), "demo agents": (1.1, 0.6)}
_COUNT_ERRORS = {("Lahman", 1): 1, ("Melbourne", 4): 22, ("demo agents", 4): 22}
_INTERVALS = ["intervals hold", "times the needed width", "warned"]


def box_plot(sample, **keys):
    return {"kind": "quantiles", "value": "value", "bounds": sample.bounds, **keys}


def mean_rank_error(sample, regions, values):
    """`values` has a row of quantiles for each of these positions among the scored regions."""
    plain = sample.values_by_region()
    return np.mean([rank_errors(plain[sample.scored[at]], values[regions == at]).mean() for at in np.unique(regions)])


def quantiles(seed):
    rows, targets = [], []
    for sample in samples(seed):
        plain = np.array([np.quantile(sample.values_by_region()[region], QUANTILES) for region in sample.scored])
        for tier, epsilon in enumerate(EPSILONS):
            fixed = _fixed_rank_errors(sample, epsilon)
            best, drawer = min(fixed, key=fixed.get), Drawer(sample, box_plot(sample, **AUTO), epsilon)
            found, copies = [drawer.calibrate() for _ in range(FIRST_ROUNDS)], -(-5 // len(sample.scored))
            unwithheld = Drawer(sample, box_plot(sample, **AUTO, max_margin=100), epsilon)
            error = _rank_error(sample, pd.concat(unwithheld.draw(each, copies) for each in found))
            drawn = pd.concat(drawer.draw(each, copies) for each in found).query("status == 'ok'")
            truth = plain[drawn["region"], np.searchsorted(QUANTILES, drawn["quantile"])]
            name, (held, width) = f"{sample.name}, ε = {epsilon}", _intervals(drawn, "value", truth)
            figures = [f"{fixed[3]:.2f}", f"{fixed[best]:.2f} ({best})", f"{error:.2f} ({_typical_cap(found)})"]
            rows.append([sample.name, epsilon, *figures, *_interval_cells(held, width, found)])
            most = _RANK_ERRORS.get(sample.name, [max(1.5 * fixed[best], fixed[best] + 0.3)] * 2)[tier]
            targets += [target(f"{name}: rank error", error, at_most=most), *_interval_targets(name, held, width)]
    table("Box plots: mean rank error (cap)", ["data", "ε", "cap 3", "best fixed cap", "auto", *_INTERVALS], rows)
    return targets


def bounds(seed):
    rows = []
    for sample in samples(seed)[:5]:
        errors = []
        for epsilon in EPSILONS:
            for stated in (sample.bounds, "auto"):
                drawer = Drawer(sample, box_plot(sample, **AUTO, bounds=stated, max_margin=100), epsilon)
                drawn = [drawer.draw(drawer.calibrate(), -(-5 // len(sample.scored))) for _ in range(FIRST_ROUNDS)]
                errors.append(f"{_rank_error(sample, pd.concat(drawn)):.2f}")
        rows.append([sample.name, *errors])
    header = [f"ε = {epsilon}, {kind}" for epsilon in EPSILONS for kind in ("stated", "auto")]
    table("Box plots: mean rank error, by bounds", ["data", *header], rows)
    return []


def counts(seed):
    rows, targets = [], []
    for sample in samples(seed):
        plain = sample.rows.groupby("region").size().to_numpy()[list(sample.scored)]
        for epsilon in EPSILONS:
            drawers = {cap: Drawer(sample, {"kind": "count", "max_weight": cap}, epsilon) for cap in FIXED_CAPS}
            fixed = {cap: _count_error(drawer.draw(None, 100), plain) for cap, drawer in drawers.items()}
            best, drawer = min(fixed, key=fixed.get), Drawer(sample, {"kind": "count"} | AUTO, epsilon)
            found = [drawer.calibrate() for _ in range(2 * FIRST_ROUNDS)]
            drawn = pd.concat(drawer.draw(each, 10) for each in found)
            error, (held, width) = _count_error(drawn, plain), _intervals(drawn, "count", plain[drawn["region"]])
            figures = [f"{fixed[3]:.3g}", f"{fixed[best]:.3g} ({best})", f"{error:.3g} ({_typical_cap(found)})"]
            rows.append([sample.name, epsilon, *figures, *_interval_cells(held, width, found)])
            name = f"{sample.name}, ε = {epsilon}, count"
            if most := _COUNT_ERRORS.get((sample.name, epsilon)):
                targets.append(target(f"{name}: error in %", error, at_most=most))
            targets += _interval_targets(name, held, width)
    table("Counts: Σ |error| / Σ count in % (cap)", ["data", "ε", "cap 3", "best fixed cap", "auto", *_INTERVALS], rows)
    return targets


def steadiness(seed):
    """How often the cap changes from one period to the next, where the data do not."""
    rows = []
    for sample in samples(seed)[:4]:
        changes = []
        for keys in (box_plot(sample), {"kind": "count"}):
            drawer, kept, afresh = Drawer(sample, keys | AUTO, 1), [None], []
            for _ in range(25):
                kept.append(drawer.calibrate(kept[-1]).cap)
                afresh.append(drawer.calibrate().cap)
            changes += [np.count_nonzero(np.diff(caps)) for caps in (afresh, kept[1:])]
        rows.append([sample.name, *changes])
    header = [f"{kind}, {way}" for kind in ("box plots", "counts") for way in ("chosen afresh", "kept while it fits")]
    table("Changes of cap in 24 periods, at ε = 1", ["data", *header], rows)
    return []


def _fixed_rank_errors(sample, epsilon):
    largest, errors = sample.rows.groupby("unit").size().max(), {}
    for cap in (cap for cap in FIXED_CAPS if cap < max(4, 2 * largest)):
        drawer = Drawer(sample, box_plot(sample, max_weight=cap, max_margin=100), epsilon)
        errors[cap] = _rank_error(sample, drawer.draw(None, -(-_BOX_PLOTS // len(sample.scored))))
    return errors


def _rank_error(sample, drawn):
    values = drawn["value"].to_numpy().reshape(-1, len(QUANTILES))
    return mean_rank_error(sample, drawn["region"].to_numpy()[:: len(QUANTILES)], values)


def _count_error(drawn, plain):
    return 100 * np.abs(drawn["count"] - plain[drawn["region"]]).sum() / plain[drawn["region"]].sum()


def _intervals(drawn, figure, truth):
    """The share that hold the plain figure, and how far all could shrink about their figure and still hold 85%."""
    if len(drawn) < FIRST_ROUNDS:
        return np.nan, np.nan
    errors = truth - drawn[figure].to_numpy()
    room = np.where(errors > 0, drawn["high"] - drawn[figure], drawn[figure] - drawn["low"])
    needed = np.abs(errors) / np.maximum(room, 1e-12)
    return np.mean(needed <= 1), 1 / np.quantile(needed, 0.85)


def _interval_cells(held, width, found):
    warned = f"{np.mean([each.dominated for each in found]):.0%}"
    return ["withheld", "", warned] if np.isnan(held) else [f"{held:.0%}", f"{width:.1f}", warned]


def _interval_targets(name, held, width):
    if np.isnan(held):
        return []
    return [target(f"{name}: intervals hold", held, at_least=0.85), target(f"{name}: width", width, at_most=3)]


def _typical_cap(found):
    return int(np.quantile([each.cap for each in found], 0.5, method="lower"))
