"""What the steward sees of a run while it goes."""

import sys
from typing import TYPE_CHECKING, Self

from veilmark_steward.run.driving import LedgerNotice
from veilmark_steward.terminal import notice
from veilmark_store.runs.tally import Tally

if TYPE_CHECKING:
    from rich.progress import Progress

_STAGES = {"scan": "Reading", "weigh": "Weighing", "privatize": "Drawing", "publish": "Publishing"}
_FATES = {
    "no_time": "have no date",
    "outside_window": "are outside the window",
    "filtered": "are filtered out",
    "no_unit": "have no unit",
    "outside_regions": "are outside the regions",
    "no_value": "have no usable value",
    "impossible": "break a rule of `never`",
    "zeros": "zeros are dropped",
    "outside_bounds": "values are outside the bounds, and clamped",
}


class TerminalObserver(LedgerNotice):
    """The bar and the true counts appear only on a terminal, since anywhere else is somebody's log."""

    def __init__(self, store: str) -> None:
        super().__init__(store)
        self._progress = _progress_bar() if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        if self._progress is not None:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress is not None:
            self._progress.stop()

    def progressed(self, stage: str, done: int, tasks: int) -> None:
        if self._progress is not None:
            (bar,) = self._progress.task_ids
            self._progress.update(bar, description=_STAGES.get(stage, stage), completed=done, total=tasks)

    def prepared(self, tally: Tally) -> None:
        if self._progress is not None:
            notice("\n".join([*tally_lines(tally), *tally_warnings(tally)]))


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    progress.add_task("Planning", total=None)
    return progress


def tally_lines(tally: Tally) -> list[str]:
    def losses(counts: dict[str, int]) -> str:
        return "".join(f"; {counts[fate]:,} {words}" for fate, words in _FATES.items() if counts.get(fate))

    return [
        f"For the steward only: {tally.rows['read']:,} rows read{losses(tally.rows)}.",
        *(f"  {name}: {counts['counted']:,} rows count{losses(counts)}." for name, counts in tally.statistics.items()),
    ]


def tally_warnings(tally: Tally) -> list[str]:
    return [
        f"WARNING: no row counts towards {name}, so its results are noise alone. Compare the spec with the data."
        for name in tally.empty_statistics
    ]
