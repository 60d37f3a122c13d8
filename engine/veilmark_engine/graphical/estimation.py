"""Fitting a model to noisy marginals by multiplicative weights. It is post-processing."""

import math
from dataclasses import replace

import numpy as np

from veilmark_engine.graphical.inference import Distribution, Tree
from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.fitting import pooled
from veilmark_engine.mwem.queries import Axes, Shape
from veilmark_engine.weights import Floats


def surprise(measurement: Measurement, expected: Floats) -> float:
    """By about how many standard errors the squared distance from `expected` exceeds what noise would give."""
    squares = ((measurement.values - expected) / measurement.deviation) ** 2
    return float((squares.sum() - squares.size) / math.sqrt(3 * squares.size))


class Estimator:
    """The measurements so far, and for each a table of log-weights."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.measurements: dict[Axes, Measurement] = {}
        self.unfitted: list[Measurement] = []  # these give margins, but are not in the model
        self._theta: dict[Axes, Floats] = {}

    def add(self, measurement: Measurement, expected: Floats | None = None) -> None:
        """Take in a measurement, and move most of the way to it from the counts that the model `expected`."""
        axes = measurement.axes
        if axes in self.measurements:
            values, variance = pooled([self.measurements[axes], measurement], axes)
            self.measurements[axes] = replace(measurement, values=values, deviation=math.sqrt(variance))
            return
        self.measurements[axes] = measurement
        floor = measurement.deviation * (0.1 if expected is None else 1)
        self._theta[axes] = np.log(np.maximum(measurement.values.ravel(), 0) + floor)
        if expected is not None:
            self._theta[axes] -= np.log(expected.ravel() + floor)

    def total(self) -> tuple[float, float]:
        """The total weight, never below 0, and its standard deviation."""
        total, variance = pooled(self.measurements.values(), ())
        return max(0.0, float(total)), math.sqrt(variance)

    def fit(self, steps: int) -> Distribution:
        """Lower the squared error to the measurements, each weighed by its precision."""
        measurements = list(self.measurements.values())
        tree = Tree(self.shape, list(self.measurements))
        sizes = [m.values.size for m in measurements]
        total = max(self.total())
        target = np.concatenate([m.values.ravel() for m in measurements]) / total
        precision = np.repeat([(total / m.deviation) ** 2 for m in measurements], sizes)
        theta = _descend(tree, np.concatenate(list(self._theta.values())), target, precision, steps)
        self._theta = dict(zip(self._theta, np.split(theta, np.cumsum(sizes)[:-1]), strict=True))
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
