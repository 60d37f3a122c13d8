"""Finding a dataset's files, on disk or in a bucket, and pinning their versions."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.names import Role, Selection, stem
from veilmark_store.inputs.storage import below, pin, target
from veilmark_store.inputs.tables import LOG_FOLDERS, Tables
from veilmark_store.inputs.tables.spark import without_uncommitted
from veilmark_store.locations import is_remote, respelled

_KEY_OF_A_STORE = re.compile(
    r"""(.*)/( ledger/[^/]+/[0-9]{9}\.json | runs/[^/]+/[^/]+/[0-9]+/request-[0-9]+\.json
             | private/(sources|calendar|webhooks)/.*\.json | (?<=/veilmark-store/).* )""",
    re.VERBOSE,
)
_USE_A_GLOB = 'or choose the files with a glob, such as path = "sales/**/*.parquet"'
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Listing:
    files: list[InputFile]
    markers: list[str]  # files such as _SUCCESS, which show that a partition without rows is complete
    skipped: list[str] = field(
        default_factory=list
    )  # notes and backups, and data files that are hidden or not committed


def list_input(path: str) -> Listing:
    """The files that hold the rows of a file, folder, glob or table. No row is in two of them."""
    selection = Selection(path)

    def needed(location: str) -> bool:
        if location == selection.root or location.rpartition("/")[2] in LOG_FOLDERS:
            return True
        return selection.may_take_below(location) and not selection.hides(location)

    single = None if selection.pattern else pin(path)
    found = [single] if single else _outside_stores(sorted(below(selection.root, needed)), selection.root)
    taken = [file for file in found if (file.size or single) and selection.takes(file.location)]
    visible = [file for file in taken if not selection.hides(file.location)]
    targets = {file: target(file.location) for file in taken}
    tables = Tables(selection, found)
    live, loose = tables.split(visible, targets)
    files = [file for file in live if file.size] + without_uncommitted(_data_among(loose, selection), found)
    read = _once_each(files, targets)
    hidden = [file for file in taken if selection.hides(file.location) and stem(file.location) != file.location]
    return Listing(
        sorted(read.values()),
        markers=[file.location for file in found if file.location.endswith("/_SUCCESS")],
        skipped=[
            file.location
            for file in sorted(loose + hidden + tables.uncommitted)
            if targets[file] not in read and LOG_FOLDERS.isdisjoint(file.location.split("/")[-3:])
        ],
    )


def find_marker(path: str, marker: str) -> bool:
    """Whether `marker` exists, taken relative to the folder that holds the dataset."""
    selection = Selection(path)
    folder = path.rpartition("/")[0] if not selection.pattern and pin(path) else selection.root
    return pin(marker if is_remote(marker) else os.path.join(folder, marker)) is not None


def covers(path: str, locations: Iterable[str]) -> bool:
    """Whether the file, folder or glob `path` stands for any of these files, however their bucket is spelled."""
    selection = Selection(path)
    return any(selection.reads(respelled(location, like=path)) for location in locations)


def some_of(locations: list[str]) -> str:
    more = len(locations) - _NAMES_SHOWN
    return ", ".join(locations[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _outside_stores(files: list[InputFile], root: str) -> list[InputFile]:
    """Leave out the files of any Veilmark store inside the data folder, since they are results and not rows."""
    matches = (_KEY_OF_A_STORE.fullmatch(file.location) for file in files)
    stores = tuple({f"{match[1]}/" for match in matches if match and len(match[1]) >= len(root)})
    return [file for file in files if not file.location.startswith(stores)]


def _data_among(files: list[InputFile], selection: Selection) -> list[InputFile]:
    """Keep the files that hold data. Refuse any whose rows might be left out, or read twice."""
    roles = {file: selection.role(file.location) for file in files}
    data = [file for file, role in roles.items() if role is Role.DATA]
    by_stem: dict[str, InputFile] = {}
    names = {file.location: file for file in data if stem(file.location) != file.location}
    for file in data:
        first = names.get(file.location.rpartition(".")[0]) or by_stem.setdefault(stem(file.location), file)
        if first is not file and target(first.location) != target(file.location):
            raise BadData(
                f"{first.location} and {file.location} look like the same rows in two formats; keep one, {_USE_A_GLOB}"
            )
    # The workbook that a CSV file was saved from, or an archive of it, has no other rows.
    unknown = [file.location for file, role in roles.items() if role is Role.UNKNOWN]
    if unknown := [location for location in unknown if stem(location.rpartition(".")[0]) not in by_stem]:
        raise BadData(
            f"these files may hold rows, but are not named as CSV or Parquet: {some_of(unknown)}. "
            f"Rename or move them, {_USE_A_GLOB}; a glob that spells out a suffix reads files that have it"
        )
    return data


def _once_each(files: list[InputFile], targets: dict[InputFile, str]) -> dict[str, InputFile]:
    """One file for each target. A link such as `latest` must not make a row count twice."""
    by_target: dict[str, InputFile] = {}
    for file in files:
        real = targets.get(file) or target(file.location)
        if real == file.location or real not in by_target:
            by_target[real] = file
    return by_target
