"""A plan's confidential scratch: what its tasks have made, and how their attempts went."""

import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from veilmark_store.objects import Objects
from veilmark_store.records import Record
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.tasks import MAX_ATTEMPTS

_PACK_BYTES = 16 * 2**20

Span = tuple[str, int, int]  # an object's key, and a range of its bytes


class Done(Record):
    """Names the output of the one attempt that counts. Other attempts' output is never read."""

    parts: dict[str, list[Span]]
    seconds: float
    tally: dict[str, int]


class Crash(Record):
    refused: bool  # the input is at fault, so another attempt would not help
    cause: str  # fit for logs
    details: str  # for the steward


@dataclass(frozen=True)
class Progress:
    done: set[str]
    attempts: Counter[tuple[int, str]]  # by request and task
    excused: Counter[tuple[int, str]]  # those of the attempts that met trouble in their surroundings

    def attempts_left(self, request: int, task: str) -> int:
        return MAX_ATTEMPTS + self.excused[request, task] - self.attempts[request, task]


class Output:
    """One attempt's parts, packed into few objects."""

    def __init__(self, objects: Objects, folder: str) -> None:
        self._objects, self._folder = objects, folder
        self._pack: list[bytes] = []
        self._size = self._packs = 0
        self.parts: dict[str, list[Span]] = {}
        self.tally: Counter[str] = Counter()

    def add(self, part: str, data: bytes) -> None:
        """A part may be given in many pieces."""
        self.parts.setdefault(part, []).append((self._key, self._size, self._size + len(data)))
        self._pack.append(data)
        self._size += len(data)
        if self._size >= _PACK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._size:
            self._objects.create(self._key, b"".join(self._pack))
            self._pack, self._size = [], 0
            self._packs += 1

    @property
    def _key(self) -> str:
        return f"{self._folder}-{self._packs}"


class Workspace:
    def __init__(self, objects: Objects, folder: str) -> None:
        self.objects, self.folder = objects, folder

    @classmethod
    def of_run(cls, objects: Objects, run: RunId, plan: str) -> Self:
        return cls(objects, f"{run.scratch}/{plan}")

    def progress(self) -> Progress:
        notes = [key.rpartition("/")[2].split(".") for key in self.objects.keys(f"{self.folder}/notes")]
        return Progress(
            done={note[1] for note in notes if note[0] == "done"},
            attempts=Counter((int(note[2]), note[1]) for note in notes if note[0] == "start"),
            excused=Counter((int(note[2]), note[1]) for note in notes if note[0] == "excused"),
        )

    def start(self, task: str, request: int) -> int | None:
        """Count an attempt and return its number, or None if the task has had them all."""
        if self.objects.create(self._note("start", task, request, 1), b""):
            return 1
        progress = self.progress()
        first = progress.attempts[request, task] + 1
        numbers = range(first, first + progress.attempts_left(request, task))
        return next((n for n in numbers if self.objects.create(self._note("start", task, request, n), b"")), None)

    def excuse(self, task: str, request: int, attempt: int) -> bool:
        """Give back an attempt that its surroundings cut short, and tell whether this call did so."""
        is_own_fault = self.crash(task, request, attempt) is not None
        return not is_own_fault and self.objects.create(self._note("excused", task, request, attempt), b"")

    def output(self, task: str) -> Output:
        return Output(self.objects, f"{self.folder}/parts/{task}-{secrets.token_hex(8)}")

    def finish(self, task: str, output: Output, seconds: float) -> None:
        output.flush()
        done = Done(parts=output.parts, seconds=seconds, tally=output.tally)
        self.objects.create(self._note("done", task), done.encode())

    def is_done(self, task: str) -> bool:
        return self.objects.exists(self._note("done", task))

    def done(self, tasks: Iterable[str]) -> list[Done]:
        """A missing note is an error: it must never pass for a task that found no rows."""
        keys = [self._note("done", task) for task in tasks]
        return [Done.decode(data, key) for key, data in zip(keys, self.objects.read_many(keys), strict=True)]

    def pieces(self, notes: Iterable[Done], part: str) -> Iterable[bytes]:
        for note in notes:
            for key, start, end in note.parts.get(part, ()):
                yield self.objects.read(key, (start, end))

    def holds_output_of(self, notes: Iterable[Done]) -> bool:
        named = {key for note in notes for spans in note.parts.values() for key, _, _ in spans}
        return named <= set(self.objects.keys(f"{self.folder}/parts"))

    def note_crash(self, task: str, request: int, attempt: int, crash: Crash) -> None:
        self.objects.create(self._note("crash", task, request, attempt), crash.encode())

    def crash(self, task: str, request: int, attempt: int) -> Crash | None:
        """None also where the attempt's process was killed."""
        key = self._note("crash", task, request, attempt)
        data = self.objects.get(key)
        return None if data is None else Crash.decode(data, key)

    def sweep(self) -> None:
        self.objects.sweep(self.folder)

    def _note(self, *words: object) -> str:
        return f"{self.folder}/notes/{'.'.join(map(str, words))}"
