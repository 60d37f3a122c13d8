"""Finding a dataset's files, on disk or in a bucket, and pinning their versions."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile as InputFile
from veilmark_store.locations import is_remote

_WILDCARD = re.compile(r"[*?\[]")
_TABLE_LOGS = {"_delta_log", ".hoodie"}
_DATA_SUFFIX = re.compile(r"\.(parquet|parq|pq|csv|tsv|txt)(\.(gz|zst|bz2))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Listing:
    files: list[InputFile]
    markers: list[str]  # files such as _SUCCESS, which show that a partition without rows is complete


def list_input(path: str) -> Listing:
    """The data files that a file, folder or glob stands for. Names that begin with _ or . are never data."""
    root, pattern = split_pattern(path)
    if not pattern and (single := pin(path)):
        return Listing([single], [])
    files, markers = [], []
    for file in sorted(_below(root)):
        parts = file.location[len(root) + 1 :].split("/")
        if _TABLE_LOGS.intersection(parts) or (parts[-2:-1] == ["metadata"] and parts[-1].endswith(".metadata.json")):
            raise BadData(
                f"{root} holds a Delta, Hudi or Iceberg table, whose files keep old rows; export it as Parquet"
            )
        if parts[-1] == "_SUCCESS":
            markers.append(file.location)
        elif _is_data(parts, pattern) and file.size:
            files.append(file)
    return Listing(_without_copies(_once_each(files)), markers)


def find_marker(path: str, marker: str) -> bool:
    """Whether `marker` exists, taken relative to the folder that holds the dataset."""
    folder = path.rpartition("/")[0] if pin(path) else split_pattern(path)[0]
    return pin(marker if is_remote(marker) else os.path.join(folder, marker)) is not None


def split_pattern(path: str) -> tuple[str, list[str]]:
    """The fixed folder of a glob, and the parts that follow it."""
    parts = path.split("/")
    if not is_remote(path) and os.path.exists(path):
        return path, []
    first = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    return "/".join(parts[:first]), parts[first:]


def covers(path: str, locations: Iterable[str]) -> bool:
    """Whether the file, folder or glob `path` stands for any of these files."""
    root, pattern = split_pattern(path)
    return any(
        location == path
        or (location.startswith(f"{root}/") and _is_data(location[len(root) + 1 :].split("/"), pattern))
        for location in locations
    )


def target(location: str) -> str:
    """Where a file really is."""
    return location if is_remote(location) else os.path.realpath(location)


def pin(location: str) -> InputFile | None:
    """The file as it is now, or None if there is no such file."""
    if is_remote(location):
        from veilmark_store.inputs import remote

        return remote.pin(location)
    if not os.path.isfile(location):
        return None
    status = os.stat(location)
    return InputFile(location, status.st_size, str(status.st_mtime_ns))


def fetch(file: InputFile, to: Path) -> None:
    """Make the file readable at a local path."""
    if is_remote(file.location):
        from veilmark_store.inputs import remote

        remote.download(file, to)
    else:
        to.symlink_to(file.location)


def _is_data(parts: list[str], pattern: list[str]) -> bool:
    if any(part.startswith(("_", ".", "~$")) and "=" not in part for part in parts):
        return False
    named_by_pattern = bool(pattern) and not pattern[-1].endswith("*") and fnmatchcase(parts[-1], pattern[-1])
    looks_like_data = "." not in parts[-1] or _DATA_SUFFIX.search(parts[-1]) is not None
    return _matches(parts, pattern) and (named_by_pattern or looks_like_data)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """A glob that matches a folder takes all that is below it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _below(root: str) -> Iterator[InputFile]:
    if is_remote(root):
        from veilmark_store.inputs import remote

        yield from remote.below(root)
        return
    for folder, folders, names in os.walk(root, onerror=_refuse_unreadable, followlinks=True):
        if {"ledger", "private"} <= set(folders) or os.path.basename(folder) == "veilmark-store":
            folders.clear()  # a store inside the data folder holds results, not rows
            continue
        yield from filter(None, (pin(f"{folder}/{name}") for name in names))


def _once_each(files: list[InputFile]) -> list[InputFile]:
    """A link such as `latest` must not make a row count twice."""
    by_target: dict[str, InputFile] = {}
    for file in files:
        real = target(file.location)
        if real == file.location or real not in by_target:
            by_target[real] = file
    return sorted(by_target.values())


def _without_copies(files: list[InputFile]) -> list[InputFile]:
    """Where each row is a unit, a row that is read twice loses twice the ε."""
    by_stem: dict[str, InputFile] = {}
    for file in files:
        if (first := by_stem.setdefault(_DATA_SUFFIX.sub("", file.location), file)) != file:
            raise BadData(
                f"{first.location} and {file.location} look like the same rows in two formats; "
                'keep one, or choose with a glob such as path = "sales/**/*.parquet"'
            )
    return files


def _refuse_unreadable(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise BadData(f"cannot list {error.filename}: {error.strerror}")
