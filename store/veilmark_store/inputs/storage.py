"""Listing and pinning input files, alike on disk and in a bucket."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.locations import is_remote


def pin(location: str) -> InputFile | None:
    """The file as it is now, or None if there is no such file."""
    if is_remote(location):
        from veilmark_store.inputs import remote

        return remote.pin(location)
    try:
        status = os.stat(location)
    except OSError:
        return None
    return InputFile(location, status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None


def below(root: str, needed: Callable[[str], bool]) -> list[InputFile]:
    """Every file below `root`. A file or folder that cannot be listed is refused if it is `needed`."""
    if is_remote(root):
        from veilmark_store.inputs import remote

        return remote.below(root, needed)

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError) and needed(error.filename):
            raise BadData(f"cannot list {error.filename}: {error.strerror}")

    files = []
    for folder, _, names in os.walk(root, onerror=refuse, followlinks=True):
        for location in (f"{folder}/{name}" for name in names):
            if file := pin(location):
                files.append(file)
            elif os.path.isdir(folder) and not os.access(folder, os.X_OK) and needed(folder):
                raise BadData(f"cannot list {folder}: Permission denied")
            elif os.path.islink(location) and needed(location):
                raise BadData(f"{location} is a link to a file that does not exist")
    return files


def names_in(folder: str) -> list[str]:
    """The names of the files directly in `folder`: none if it is absent, or closed to us."""
    if is_remote(folder):
        from veilmark_store.inputs import remote

        return remote.names_in(folder)
    return next(os.walk(folder), ("", [], []))[2]


def read(location: str) -> bytes:
    """The whole of a small file, such as one of a table's log."""
    if is_remote(location):
        from veilmark_store.inputs import remote

        return remote.read(location)
    try:
        return Path(location).read_bytes()
    except OSError as error:
        raise BadData(f"cannot read {location}: {error.strerror}") from None


def target(location: str) -> str:
    """Where a file is once links are followed."""
    return location if is_remote(location) else os.path.realpath(location)
