"""Sharing the workers fairly between runs.

Each message has a turn, and the queue is kept in order of turn. A run's next task comes one `turn_length` after its
last, or after the head of the queue if it has none waiting. So the runs alternate, however many tasks each has sent.
"""

from collections.abc import Sequence
from typing import Any

from veilmark_store.runs.tasks import Task


class Turns:
    def __init__(self, headers: Sequence[dict[str, Any]]) -> None:
        turns = {each.get("id", ""): each.get("turn", 0.0) for each in headers}
        self.ids = set(turns)
        self._first, self.last = min(turns.values(), default=0.0), max(turns.values(), default=0.0)
        self._last_of_plan = {
            task.partition(".")[0]: turn for task, turn in sorted(turns.items(), key=lambda each: each[1])
        }

    def take(self, task: Task) -> float:
        turn: float = self._last_of_plan.get(task.plan, self._first) + task.turn_length
        self._last_of_plan[task.plan], self.last = turn, max(self.last, turn)
        return turn
