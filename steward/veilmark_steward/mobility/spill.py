"""Keeping confidential rows on disk while the command runs."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import IO, Generic, TypeVar

from veilmark_engine.errors import VeilmarkError
from veilmark_worker.troubles import comes_from_a_full_disk

Item = TypeVar("Item")


class Shelf(Generic[Item]):
    """A list of items in a file. Only the one that is asked for is read into memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._starts: list[int] = []

    def append(self, item: Item) -> None:
        self._starts.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()

    def __getitem__(self, number: int) -> Item:
        self._file.seek(self._starts[number])
        item: Item = pickle.load(self._file)  # no other process has the file
        return item

    def __iter__(self) -> Iterator[Item]:
        return (self[number] for number in range(len(self._starts)))

    def close(self) -> None:
        with suppress(OSError):  # closing tries again to write what a full disk refused
            self._file.close()


class Spill(ExitStack):
    """Shelves that last until the end of a `with` block.

    Their files have no name, so no other user can open them, and they vanish even if the process is killed.
    """

    def keep(self, items: Iterable[Item]) -> Shelf[Item]:
        folder = tempfile.gettempdir()  # before the reader moves it
        try:
            shelf: Shelf[Item] = Shelf(tempfile.TemporaryFile(prefix="veilmark-"))  # noqa: SIM115
            self.callback(shelf.close)
            for item in items:
                shelf.append(item)
        except (OSError, VeilmarkError) as error:  # the reader, which copies a CSV file, takes it for a damaged one
            if not comes_from_a_full_disk(error):
                raise
            raise VeilmarkError(
                f"The temporary folder {folder} is too full to hold the panel. "
                "Free some space, or point TMPDIR at a larger disk."
            ) from None
        return shelf
