"""Sending the tasks that the store shows to be missing."""

import time
from collections import Counter
from collections.abc import Sequence

from veilmark_store.errors import BadData, Delayed, SpecMismatch, Unavailable, VeilmarkError
from veilmark_store.runs.tasks import MAX_ATTEMPTS, Executor, Task
from veilmark_store.runs.workspace import Progress, Workspace

FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 10
_DELAY_SECONDS = 60  # for which a task counts as delayed after its last trouble, unless it is done
_MAX_ACTIVE = 256  # keeps a look at the queue cheap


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
        self._failed_starts: Counter[str] = Counter()
        self._retry_at: dict[tuple[str, int], float] = {}
        self._delays: dict[str, tuple[float, str]] = {}  # by task: when it last met passing trouble, and the cause
        self.done: set[str] = set()

    def advance(self, template: Task, names: Sequence[str]) -> bool:
        """Send what is neither done nor under way, and tell whether all are done.

        Raises `Delayed`, once all else is sent, while a task is held up by an outage or a full disk.
        """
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
                self._send(task, progress)
        for name, (met, cause) in self._delays.items():
            if name not in self.done and time.monotonic() - met < _DELAY_SECONDS:
                raise Delayed(cause)
        return self.done.issuperset(names)

    def _send(self, task: Task, progress: Progress) -> None:
        """Send a task that is neither done nor under way, after a pause that doubles with each failure."""
        attempts, left = progress.attempts[task.request, task.name], progress.attempts_left(task.request, task.name)
        trouble = self._executor.trouble(task)
        self._troubles[task.name] += trouble is not None
        if trouble and trouble.passing:
            self._delays[task.name] = time.monotonic(), trouble.cause
            left += attempts > 0 and self._workspace.excuse(task.name, task.request, attempts)
        if attempts:
            self._check_worth_retrying(task, attempts, left)
        if trouble and not trouble.passing:
            self._failed_starts[task.name] += 1
            if self._failed_starts[task.name] > MAX_ATTEMPTS:
                del self._failed_starts[task.name]
                raise TaskCannotStart(f"task {task.name} cannot start: {trouble.cause}")
        setbacks = max(attempts, self._troubles[task.name])
        pause = min(_LONGEST_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * 2 ** min(setbacks - 1, 16)) if setbacks else 0
        if self._retry_at.setdefault((task.name, setbacks), time.monotonic() + pause) <= time.monotonic():
            self._executor.send(task)

    def _check_worth_retrying(self, task: Task, attempts: int, left: int) -> None:
        """Raise the last attempt's error if the input caused it, or if no attempts are left."""
        crash = self._workspace.crash(task.name, task.request, attempts)
        if crash and crash.refused:
            is_plain = crash.cause == BadData.public_cause
            raise BadData(crash.details) if is_plain else SpecMismatch(crash.details, crash.cause)
        if left <= 0:
            cause = crash.cause if crash else "its process was killed, perhaps for lack of memory or at its time limit"
            details = crash.details if crash else cause
            raise TaskFailed(f"task {task.name} failed {MAX_ATTEMPTS} times: {cause}", details)
