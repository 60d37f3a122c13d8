"""A store in a folder."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilmark_store.errors import Unavailable
from veilmark_store.objects.base import Objects, checked, is_foreign


class DiskObjects(Objects):
    def __init__(self, folder: str) -> None:
        self.url = folder

    def create(self, key: str, data: bytes) -> bool:
        path = Path(self._path(key))
        temporary = path.with_name(f".{secrets.token_hex(8)}")
        with self._errors_as_unavailable():
            self._make_folder(path.parent)
            try:
                with temporary.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                # A link fails if its name is taken, where a rename would replace the object.
                os.link(temporary, path)
                created = True
            except FileExistsError:
                created = False
            finally:
                temporary.unlink(missing_ok=True)
            _sync(path.parent)
        return created

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        with self._errors_as_unavailable(), suppress(FileNotFoundError), open(self._path(key), "rb") as file:
            return file.read() if span is None else os.pread(file.fileno(), span[1] - span[0], span[0])
        return None

    def exists(self, key: str) -> bool:
        with self._errors_as_unavailable(), suppress(FileNotFoundError):
            os.stat(self._path(key))
            return True
        return False

    def keys(self, folder: str, after: str = "") -> list[str]:
        with self._errors_as_unavailable():
            return sorted(key for key in self._walk(folder) if key > after)

    def folders(self, folder: str) -> list[str]:
        with self._errors_as_unavailable(), suppress(FileNotFoundError), os.scandir(self._path(folder)) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir() and not is_foreign(entry.name))
        return []

    def sweep(self, folder: str) -> None:
        # Another sweeper or a late task may be at work here; whoever ends last sweeps again.
        shutil.rmtree(self._path(folder), ignore_errors=True)

    def _walk(self, folder: str) -> Iterator[str]:
        with suppress(FileNotFoundError), os.scandir(self._path(folder)) as entries:
            for entry in entries:
                if not is_foreign(entry.name):
                    key = f"{folder}/{entry.name}"
                    yield from self._walk(key) if entry.is_dir() else [key]

    def _path(self, key: str) -> str:
        return f"{self.url}/{checked(key)}"

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=0o700 if folder == Path(self.url, "private") else 0o777, exist_ok=True)
            _sync(folder.parent)

    @contextmanager
    def _errors_as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"cannot use the store {self.url}: {error.strerror}") from error


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
