"""A plan's confidential scratch: what its tasks have made, and how their attempts went."""

import secrets
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Self

from veilmark_store.objects import Objects
from veilmark_store.records import Record
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.packs import PACK_BYTES, Output, Span, destination_of, read_spans
from veilmark_store.runs.tasks import MAX_ATTEMPTS

__all__ = ["Crash", "Done", "Output", "Progress", "Workspace"]


class Done(Record):
    """A finished task's note. It names the output of the one attempt that counts; no other attempt's is read."""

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
    excused: Counter[tuple[int, str]]  # those of the attempts that an outage or a full disk cut short

    def attempts_left(self, request: int, task: str) -> int:
        return MAX_ATTEMPTS + self.excused[request, task] - self.attempts[request, task]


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
        """Stop counting an attempt that an outage or a full disk cut short. Return whether this call did so."""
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
        """The notes of finished tasks. A missing one is an error, so that it cannot pass for a task with no rows."""
        keys = [self._note("done", task) for task in tasks]
        return [Done.decode(data, key) for key, data in zip(keys, self.objects.read_many(keys), strict=True)]

    def pieces(self, notes: Iterable[Done], part: str) -> Iterable[bytes]:
        return read_spans(self.objects, (span for note in notes for span in note.parts.get(part, ())))

    @contextmanager
    def fetched(self, notes: Iterable[Done], destinations: Iterable[object] | None = None) -> Iterator["Workspace"]:
        """This workspace, with a local copy of the notes' parts for these destinations, or of all their parts.

        Fetching them together takes about one request for each note, however many parts and pieces there are.
        """
        if not self.objects.is_distant:
            yield self
            return
        wanted = None if destinations is None else set(map(str, destinations))
        parts = (each for note in notes for each in note.parts.items())
        spans = sorted(span for part, own in parts if wanted is None or destination_of(part) in wanted for span in own)
        with tempfile.SpooledTemporaryFile(PACK_BYTES) as copy:
            starts = {}
            for span, piece in zip(spans, read_spans(self.objects, spans), strict=True):
                starts[span] = copy.tell()
                copy.write(piece)
            yield _Fetched(self, copy, starts)

    def holds_output_of(self, notes: Iterable[Done]) -> bool:
        named = {key for note in notes for spans in note.parts.values() for key, _, _ in spans}
        return named <= set(self.objects.keys(f"{self.folder}/parts"))

    def note_crash(self, task: str, request: int, attempt: int, crash: Crash) -> None:
        self.objects.create(self._note("crash", task, request, attempt), crash.encode())

    def crash(self, task: str, request: int, attempt: int) -> Crash | None:
        """The recorded crash of this attempt, or None. A process that was killed records none."""
        key = self._note("crash", task, request, attempt)
        data = self.objects.get(key)
        return None if data is None else Crash.decode(data, key)

    def sweep(self) -> None:
        self.objects.sweep(self.folder)

    def _note(self, *words: object) -> str:
        return f"{self.folder}/notes/{'.'.join(map(str, words))}"


class _Fetched(Workspace):
    def __init__(self, workspace: Workspace, copy: IO[bytes], starts: dict[Span, int]) -> None:
        super().__init__(workspace.objects, workspace.folder)
        self._copy, self._starts = copy, starts

    def pieces(self, notes: Iterable[Done], part: str) -> Iterable[bytes]:
        spans = [span for note in notes for span in note.parts.get(part, ())]
        is_copied = all(span in self._starts for span in spans)
        return map(self._copied, spans) if is_copied else read_spans(self.objects, spans)

    def _copied(self, span: Span) -> bytes:
        self._copy.seek(self._starts[span])
        return self._copy.read(span[2] - span[1])
