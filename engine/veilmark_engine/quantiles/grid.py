"""The public grid: every number between the bounds that has a few significant digits."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from veilmark_engine.weights import Floats, Ints

_DECADES_TOWARDS_ZERO = 12
_DIGITS_OF_A_FLOAT = 14
_BLOCK = 8192  # values converted at once, so that they stay in the processor's cache
_POWERS_OF_TEN = np.array([float(10**power) for power in range(160)])


@dataclass(frozen=True)
class Grid:
    """Cells numbered from 0 at the lower bound. Zero, the bounds and round numbers each have a cell of their own.

    A number is counted in `unit`s, and its code is that count rounded to `digits` digits, plus 9·10^(digits − 1)
    for each digit dropped. So codes have no holes, keep the numbers' order, and end in zeros where the number does.
    """

    low: float
    high: float
    unit: Fraction
    digits: int

    @classmethod
    def of(cls, bounds: tuple[float, float], step: Fraction | None, digits: int) -> "Grid":
        low, high = bounds
        largest = max(abs(low), abs(high))
        shared_digits = max(0, math.floor(math.log10(largest / (high - low))))
        digits = min(digits + shared_digits, _DIGITS_OF_A_FLOAT)
        if step is not None:
            first, last = math.ceil(Fraction(str(low)) / step), math.floor(Fraction(str(high)) / step)
            return cls(float(first * step), float(last * step), step, digits)
        smallest = max(low, -high, min(largest * 10.0**-_DECADES_TOWARDS_ZERO, 1e-3))
        return cls(low, high, Fraction(10) ** (math.floor(math.log10(smallest)) + 1 - digits), digits)

    @cached_property
    def first_code(self) -> int:
        return int(self._codes(np.array([self.low]))[0])

    @cached_property
    def size(self) -> int:
        return int(self._codes(np.array([self.high]))[0]) - self.first_code + 1

    def cells(self, values: Floats) -> Ints:
        """The nearest cell to each value, clamped to the bounds. No value may be NaN."""
        cells = np.empty(len(values), dtype=np.int64)
        for start in range(0, len(values), _BLOCK):
            block = slice(start, start + _BLOCK)
            cells[block] = self._codes(np.clip(values[block], self.low, self.high)) - self.first_code
        return cells

    def values(self, cells: Ints) -> Floats:
        return np.array([self._value(cell) for cell in cells.tolist()], dtype=np.float64)

    def near_values(self, cells: Ints) -> Floats:
        """Much faster than `values`, and off by at most a float's rounding."""
        codes = cells + self.first_code
        dropped = np.maximum(0, (np.abs(codes) - self._codes_per_decade // 9) // self._codes_per_decade)
        units = (np.abs(codes) - dropped * self._codes_per_decade) * _POWERS_OF_TEN[dropped]
        return np.asarray(np.clip(np.sign(codes) * units * float(self.unit), self.low, self.high))

    @property
    def _codes_per_decade(self) -> int:
        return int(9 * 10 ** (self.digits - 1))

    def _codes(self, values: Floats) -> Ints:
        units = np.abs(values) / float(self.unit)
        # A value at a power of ten has the same code in either decade, so rounding in the logarithm is harmless.
        dropped = np.log10(np.maximum(units / _POWERS_OF_TEN[self.digits - 1], 1)).astype(np.int64)
        kept = np.rint(units / _POWERS_OF_TEN.take(dropped)).astype(np.int64)
        codes = kept + dropped * self._codes_per_decade
        return np.asarray(np.negative(codes, out=codes, where=values < 0) if self.low < 0 else codes)

    def _value(self, cell: int) -> float:
        if cell in (0, self.size - 1):
            return self.high if cell else self.low
        code = cell + self.first_code
        dropped = max(0, (abs(code) - self._codes_per_decade // 9) // self._codes_per_decade)
        units = (abs(code) - dropped * self._codes_per_decade) * 10**dropped
        return math.copysign(units * self.unit.numerator / self.unit.denominator, code)
