"""Sending the tasks that the store shows to be missing."""

import time
from collections import Counter
from collections.abc import Sequence

from veilmark_store.errors import BadData, SpecMismatch, Unavailable, VeilmarkError
from veilmark_store.runs.tasks import MAX_ATTEMPTS, Executor, Task
from veilmark_store.runs.workspace import Workspace

FIRST_PAUSE_SECONDS = 0.25
_MAX_ACTIVE = 256  # keeps a look at the queue cheap, and lets other runs' tasks in


class TaskFailed(VeilmarkError):
    def __init__(self, cause: str, details: str) -> None:
        super().__init__(cause)
        self.details = details


class TaskCannotStart(Unavailable):
    lasting = True


class Dispatcher:
    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        self._workspace, self._executor = workspace, executor
        self._troubles: Counter[str] = Counter()
        self._retry_at: dict[tuple[str, int], float] = {}
        self.done: set[str] = set()

    def advance(self, template: Task, names: Sequence[str]) -> bool:
        """Send what is neither done nor under way, and tell whether all are done."""
        missing = [name for name in names if name not in self.done]
        pending = [template.model_copy(update={"name": name}) for name in missing[:_MAX_ACTIVE]]
        if not pending:
            return True
        # Asked before the store is, so that a task that ends in between does not look dead.
        active = self._executor.active(pending)
        progress = self._workspace.progress()
        self.done = progress.done
        for task in pending:
            if task.name not in self.done and task.id not in active:
                self._send(task, progress.attempts[task.request, task.name])
        return self.done.issuperset(names)

    def _send(self, task: Task, attempts: int) -> None:
        if attempts:
            self._check_worth_retrying(task, attempts)
        if trouble := self._executor.trouble(task):
            self._troubles[task.name] += 1
            if self._troubles[task.name] > MAX_ATTEMPTS:
                del self._troubles[task.name]
                raise TaskCannotStart(f"task {task.name} cannot start: {trouble}")
        setbacks = max(attempts, self._troubles[task.name])
        pause = FIRST_PAUSE_SECONDS * 2 ** (setbacks - 1) if setbacks else 0
        if self._retry_at.setdefault((task.name, setbacks), time.monotonic() + pause) <= time.monotonic():
            self._executor.send(task)

    def _check_worth_retrying(self, task: Task, attempts: int) -> None:
        crash = self._workspace.crash(task.name, task.request, attempts)
        if crash and crash.refused:
            is_plain = crash.cause == BadData.public_cause
            raise BadData(crash.details) if is_plain else SpecMismatch(crash.details, crash.cause)
        if attempts >= MAX_ATTEMPTS:
            cause = crash.cause if crash else "its process was killed, perhaps for lack of memory"
            raise TaskFailed(f"task {task.name} failed {attempts} times: {cause}", crash.details if crash else cause)
