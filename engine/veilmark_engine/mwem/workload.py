"""What a synthetic table is to answer well, and by which method. All of it is public."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Integral

import numpy as np

from veilmark_engine.errors import BadInput
from veilmark_engine.mwem.queries import Axes, Query, Shape, cell_count, marginal, marginals
from veilmark_engine.mwem.required import Required
from veilmark_engine.mwem.rules import NOTHING_POSSIBLE, Mask, Rule, possible_cells
from veilmark_engine.weights import Floats

MAX_AXES = 32
MAX_CELLS = 2**21
MAX_MARGINALS = 5_000
MAX_ANSWERS = 5_000_000
MAX_ROUNDS = 2_000
MAX_SECONDS = 600
DEFAULT_ROUNDS = 300


@dataclass(frozen=True)
class Method:
    name: str = "auto"
    rounds: int | None = None
    replay: bool = False

    def __post_init__(self) -> None:
        if self.name not in ("auto", "paper"):
            raise BadInput(f'method must be "auto" or "paper", not {self.name!r}')
        whole = isinstance(self.rounds, Integral) and not isinstance(self.rounds, bool)
        if self.rounds is not None and not (whole and 1 <= self.rounds <= MAX_ROUNDS):
            raise BadInput(f"rounds must be a whole number from 1 to {MAX_ROUNDS:,}, not {self.rounds!r}")
        if self.replay and self.name != "paper":
            raise BadInput('replay is a setting of method = "paper"; "auto" always fits all of its measurements')


@dataclass(frozen=True, eq=False)
class Workload:
    shape: Shape
    marginals: tuple[Axes, ...]
    queries: tuple[Query, ...] = ()
    measure: tuple[Axes, ...] = ()
    never: tuple[Rule, ...] = ()

    @classmethod
    def of(
        cls,
        shape: Shape,
        asked: int | Sequence[Axes],
        queries: Sequence[Query] = (),
        measure: Sequence[Axes] = (),
        never: Sequence[Rule] = (),
    ) -> "Workload":
        """All marginals up to an order, or the listed ones. What cannot fit is refused, with its size."""
        if len(shape) > MAX_AXES or math.prod(shape) > MAX_CELLS:
            raise BadInput(
                f"the table has {math.prod(shape):,} cells on {len(shape)} axes; "
                f"the limits are {MAX_CELLS:,} and {MAX_AXES}"
            )
        listed = count_marginals(len(shape), asked) if isinstance(asked, int) else len(asked)
        if listed + len(queries) > MAX_MARGINALS:
            raise BadInput(
                f"the workload has {listed + len(queries):,} marginals and queries; the limit is {MAX_MARGINALS:,}"
            )
        workload = cls(shape, list_marginals(len(shape), asked), tuple(queries), tuple(measure), tuple(never))
        if not workload.parts:
            raise BadInput("the workload is empty: ask for at least one marginal or query")
        if workload.size > MAX_ANSWERS:
            raise BadInput(f"the workload has {workload.size:,} answers; the limit is {MAX_ANSWERS:,}")
        if never and not workload.all_possible.any():
            raise BadInput(NOTHING_POSSIBLE)
        return workload

    @property
    def required(self) -> Required:
        return Required(self.shape, self.queries, self.measure)

    @cached_property
    def all_possible(self) -> Mask:
        return possible_cells(self.shape, tuple(range(len(self.shape))), self.never)

    def possible(self, axes: Axes) -> Mask | None:
        """The cells of a marginal that can occur; None if there are no rules."""
        return marginal(self.all_possible, axes) if self.never else None

    def possible_count(self, axes: Axes) -> int:
        return cell_count(self.shape, axes) if (possible := self.possible(axes)) is None else int(possible.sum())

    @cached_property
    def parts(self) -> tuple[Query, ...]:
        """The marginals, then the other queries."""
        return (*(Query(axes, by=axes) for axes in self.marginals), *self.queries)

    @cached_property
    def supports(self) -> tuple[Axes, ...]:
        """The marginals from which every answer follows."""
        return tuple(dict.fromkeys(part.axes for part in self.parts))

    @cached_property
    def widest(self) -> tuple[Axes, ...]:
        """The supports that no other contains."""
        widest: list[set[int]] = []
        for axes in sorted(self.supports, key=len, reverse=True):
            if not any(other.issuperset(axes) for other in widest):
                widest.append(set(axes))
        return tuple(tuple(sorted(axes)) for axes in widest)

    @cached_property
    def candidates(self) -> tuple[Axes, ...]:
        """The marginals that `auto` may select: the supports, and their single columns and pairs."""
        smaller = (part for axes in self.widest for width in (1, 2) for part in combinations(axes, width))
        return tuple(axes for axes in dict.fromkeys([*self.supports, *smaller]) if axes)

    @cached_property
    def size(self) -> int:
        """The number of single answers: the paper's |Q|."""
        return sum(math.prod(part.answer_shape(self.shape)) for part in self.parts)

    def answers(self, counts: Floats) -> list[Floats]:
        """The answers to each of `parts` on a table, true or synthetic."""
        sums = marginals(np.asarray(counts, dtype=np.float64), self.supports)
        return [part.answers(sums[part.axes]) for part in self.parts]

    def seconds(self, method: Method) -> float:
        """A rough CPU time for one table."""
        cells = math.prod(self.shape)
        if method.name == "auto":
            return 5e-4 + 2e-5 * cells
        rounds = method.rounds or DEFAULT_ROUNDS
        passes = rounds * len(self.parts) + (rounds**2 / 8 if method.replay else 0)
        return passes * (2e-5 + 3e-9 * cells) + rounds * (3e-4 + 1e-7 * self.size)

    def check(self, method: Method) -> None:
        if (seconds := self.seconds(method)) > MAX_SECONDS:
            raise BadInput(
                f"a workload of {self.size:,} answers on {math.prod(self.shape):,} cells would take about "
                f"{seconds:,.0f} s a table; the limit is {MAX_SECONDS}. Ask for fewer rounds or marginals"
            )


def count_marginals(columns: int, order: int) -> int:
    return sum(math.comb(columns, width) for width in range(1, min(order, columns) + 1))


def list_marginals(columns: int, asked: int | Sequence[Axes]) -> tuple[Axes, ...]:
    if isinstance(asked, int):
        widths = range(1, min(asked, columns) + 1)
        return tuple(axes for width in widths for axes in combinations(range(columns), width))
    return tuple(dict.fromkeys(tuple(sorted(axes)) for axes in asked))
