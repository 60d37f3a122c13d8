"""Fitting a model to noisy marginals by multiplicative weights. It is post-processing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmark_engine.graphical.inference import FOUND_EMPTY, RULED_OUT, Distribution, Tree
from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.fitting import pooled
from veilmark_engine.mwem.queries import Axes, Shape
from veilmark_engine.mwem.rules import Rule, possible_cells, rule_axes
from veilmark_engine.mwem.sparse import is_sparse, thresholded
from veilmark_engine.weights import Floats


def surprise(measurement: Measurement, expected: Floats) -> float:
    """By about how many standard errors the squared distance from `expected` exceeds what noise would give."""
    squares = ((measurement.values - expected)[measurement.noisy] / measurement.deviation) ** 2
    return float((squares.sum() - squares.size) / math.sqrt(3 * squares.size))


class Estimator:
    """The measurements so far and, for each, the counts that the model aims at and a table of log-weights."""

    def __init__(self, shape: Shape, never: Sequence[Rule] = ()) -> None:
        self.shape, self.columns = shape, len(shape)  # columns that are added later are not the table's own
        self.measurements: dict[Axes, Measurement] = {}
        self.unfitted: list[Measurement] = []  # these give margins, but are not in the model
        self._theta: dict[Axes, Floats] = {}
        self._aims: dict[Axes, Floats] = {}
        self._predicted: dict[Axes, Floats] = {}  # by the model before the marginal was first measured
        self._ruled_out = {
            axes: np.where(possible_cells(shape, axes, never), 0.0, RULED_OUT) for axes in rule_axes(never)
        }
        self._found_empty: dict[Axes, Floats] = {}

    @property
    def links(self) -> list[Axes]:
        """The sets of columns that the model must hold together."""
        return [axes for axes in (*self.measurements, *self._ruled_out) if len(axes) > 1]

    def add(self, measurement: Measurement, expected: Floats | None = None) -> None:
        """Take in a measurement, and move most of the way to it from the counts that the model `expected`."""
        axes, is_new = measurement.axes, measurement.axes not in self.measurements
        if not is_new:
            values, variance = pooled([self.measurements[axes], measurement], axes)
            measurement = replace(measurement, values=values, deviation=math.sqrt(variance))
        self.measurements[axes], self._aims[axes] = measurement, measurement.values
        if expected is not None and len(axes) > 1:
            self._denoise(measurement, self._predicted.setdefault(axes, expected))
        if is_new and max(axes) < self.columns < len(self.shape):
            # A hidden cause ties all columns together, so jumps towards many aims would add up and overshoot.
            self._theta[axes] = np.zeros(measurement.values.size)
        elif is_new:
            # The many links of a hidden cause slow the fit, so they too must start near their aims.
            is_trusted = expected is None or self._aims[axes] is not measurement.values or max(axes) >= self.columns
            floor = measurement.deviation * (0.1 if is_trusted else 1)
            self._theta[axes] = np.log(np.maximum(self._aims[axes].ravel(), 0) + floor)
            if expected is not None:
                self._theta[axes] -= np.log(expected.ravel() + floor)

    def add_column(self, measurement: Measurement) -> None:
        self.shape += measurement.values.shape
        self.add(measurement)

    def _denoise(self, taken: Measurement, predicted: Floats) -> None:
        self._found_empty.pop(taken.axes, None)
        if is_sparse(taken.values.size, taken.deviation, float(predicted.sum())):
            self._aims[taken.axes], occupied = thresholded(taken.values, taken.deviation, taken.gaussian, predicted)
            if not occupied.all():
                self._found_empty[taken.axes] = np.where(occupied, 0.0, FOUND_EMPTY)

    def total(self) -> tuple[float, float]:
        """The total weight, never below 0, and its standard deviation."""
        total, variance = pooled(self.measurements.values(), ())
        return max(0.0, float(total)), math.sqrt(variance)

    def fit(self, steps: int) -> Distribution:
        """Lower the squared error to the aims, each weighed by its precision. The zeros have none, so they stay."""
        zeros = [*self._ruled_out.items(), *self._found_empty.items()]
        tree, total = Tree(self.shape, [*self.measurements, *(axes for axes, _ in zeros)]), max(self.total())
        sizes = [aim.size for aim in self._aims.values()]
        theta = np.concatenate([*self._theta.values(), *(weights.ravel() for _, weights in zeros)])
        target, precision = np.zeros((2, len(theta)))
        target[: sum(sizes)] = np.concatenate([aim.ravel() for aim in self._aims.values()]) / total
        precision[: sum(sizes)] = np.repeat([(total / m.deviation) ** 2 for m in self.measurements.values()], sizes)
        theta = _descend(tree, theta, target, precision, steps)
        self._theta = dict(zip(self._theta, np.split(theta, np.cumsum(sizes)), strict=False))
        return tree.distribution(theta)


def _descend(tree: Tree, theta: Floats, target: Floats, precision: Floats, steps: int) -> Floats:
    """Mirror descent with momentum, which takes a step back and a shorter stride whenever the loss rises."""
    best, best_loss, best_gradient = theta, math.inf, np.zeros_like(theta)
    previous, stride, run, checkpoint = theta, 2 / float(precision.max()), 0, math.inf
    for step in range(steps):
        residual = tree.marginals(theta) - target
        gradient = precision * residual
        loss = float(gradient @ residual)
        if loss <= best_loss:
            best, best_loss, best_gradient = theta, loss, gradient
            stride, run = stride * 1.02, run + 1
        else:
            previous, stride, run = best, stride / 2, 0
        ahead = best - stride * best_gradient
        theta, previous = ahead + run / (run + 3) * (ahead - previous), ahead
        if step % 25 == 24:
            # The loss is in units of the noise's variance, so a gain this small is lost in the noise.
            if checkpoint - best_loss < 0.05 + 1e-4 * best_loss:
                break
            checkpoint = best_loss
    return best
