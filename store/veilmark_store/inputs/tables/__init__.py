"""Tables whose folders keep superseded files. Only the files of one snapshot may be read, or rows count twice."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.names import Role, Selection
from veilmark_store.inputs.storage import names_in, pin
from veilmark_store.inputs.tables import delta, iceberg, spark
from veilmark_store.inputs.tables.snapshot import Snapshot, unreadable
from veilmark_store.locations import is_remote


@dataclass(frozen=True)
class TableFormat:
    name: str
    log: str  # the folder that shows a table of this format
    log_file: str | None  # a pattern for a name in that folder, where the folder's own name is a common one
    snapshot: Callable[[str], Snapshot] | None = None
    is_stream: bool = False


# Where a table keeps two logs, as Delta's UniForm does, the earlier format here is the one that writers commit to.
_FORMATS = (
    TableFormat("Hudi", ".hoodie", None),
    TableFormat("Paimon", "snapshot", r"snapshot-[0-9]+"),
    TableFormat("Delta", "_delta_log", None, delta.snapshot),
    TableFormat("Iceberg", "metadata", iceberg.METADATA_FILE, iceberg.snapshot),
    TableFormat("Spark streaming", "_spark_metadata", None, spark.snapshot, is_stream=True),
)
LOG_FOLDERS = frozenset(format.log for format in _FORMATS)
# These keep their log in a database, so only their files' names show them.
_KNOWN_BY_FILES = {
    "Hive ACID": re.compile(r"/(base_[0-9]{7,}|(delete_)?delta_[0-9]{7,}_[0-9]{7,})(_v?[0-9]+)*/[^/]+$"),
    "DuckLake": re.compile(r"/ducklake-[0-9a-f-]{36}(-delete)?\.parquet$"),
}


@dataclass(frozen=True)
class Table:
    root: str
    format: TableFormat


class Tables:
    """The tables that a selection's files belong to, whether their roots are below it, above it or behind a link."""

    def __init__(self, selection: Selection, found: list[InputFile]) -> None:
        self._selection, self._found = selection, {file.location: file for file in found}
        self._names: dict[str, list[str]] = defaultdict(list)
        for file in found:
            folder, _, name = file.location.rpartition("/")
            self._names[folder].append(name)
        self._by_folder: dict[str, Table | None] = {}
        self.uncommitted: list[InputFile] = []  # in streaming folders, where a batch job may have put them

    def split(self, files: list[InputFile], targets: dict[InputFile, str]) -> tuple[list[InputFile], list[InputFile]]:
        """The selected files of each table's current snapshot, and those of `files` that are in no table."""
        if named := iceberg.named_by(self._selection.path):
            root, snapshot = named
            return [self._pinned(root, location, snapshot) for location in snapshot], []
        members: dict[Table, dict[str, InputFile]] = defaultdict(dict)
        loose = []
        for file in files:
            # Each by the location under which its table's log would know it.
            location = file.location if self._table_of(_parent(file.location)) else targets[file]
            if (table := self._table_of(_parent(location))) is None:
                loose.append(file)
            elif location == file.location or location not in members[table]:
                members[table][location] = file
        for log in self._names:
            if (table := self._table_of(_parent(log))) and self._takes_whole(table):
                members.setdefault(table, {})
        live = [file for table, held in members.items() for file in self._live(table, held)]
        for name, pattern in _KNOWN_BY_FILES.items():
            if shown := next((file.location for file in loose if pattern.search(file.location)), None):
                raise _no_reader(name, _parent(shown))
        return live, loose

    def _live(self, table: Table, held: dict[str, InputFile]) -> list[InputFile]:
        if table.format.snapshot is None:
            raise _no_reader(table.format.name, table.root)
        snapshot, whole = table.format.snapshot(table.root), self._takes_whole(table)
        if not whole and not all(location.startswith(f"{table.root}/") for location in snapshot):
            raise BadData(f"the table at {table.root} has files outside its folder; set path to that whole folder")
        for file in (file for location, file in held.items() if location not in snapshot):
            if table.format.is_stream:
                self.uncommitted.append(file)
            elif not file.is_named_parquet and self._selection.role(file.location) is Role.DATA:
                raise BadData(f"{file.location} is in a {table.format.name} table's folder but no part of it; move it")
        # The log is read after the folder was listed, so it may name files that the listing lacks.
        taken = [location for location in snapshot if whole or location in held or self._selection.takes(location)]
        self._found |= held
        return [self._pinned(table.root, location, snapshot) for location in taken]

    def _pinned(self, root: str, location: str, snapshot: Snapshot) -> InputFile:
        file = self._found.get(location) or pin(location)
        if file is None:
            raise BadData(f"the table at {root} lists {location}, which does not exist")
        return replace(file, logged=snapshot[location])

    def _takes_whole(self, table: Table) -> bool:
        return self._selection.takes(table.root) and not self._selection.hides(table.root)

    def _table_of(self, folder: str) -> Table | None:
        """The nearest table at or above a folder."""
        if not folder or folder.endswith(":/"):
            return None
        if folder not in self._by_folder:
            format = next((format for format in _FORMATS if self._has_log(folder, format)), None)
            self._by_folder[folder] = Table(folder, format) if format else self._table_of(_parent(folder))
        return self._by_folder[folder]

    def _has_log(self, folder: str, format: TableFormat) -> bool:
        log = f"{folder}/{format.log}"
        if format.log_file is None and not is_remote(log):
            return os.path.isdir(log)  # even if it is still empty, or closed to us
        is_listed = is_remote(log) and log.startswith(f"{self._selection.root}/")
        names = self._names.get(log, []) if is_listed else names_in(log)
        return any(re.fullmatch(format.log_file or ".+", name) for name in names)


def _no_reader(name: str, root: str) -> BadData:
    return unreadable(name, root, "its files keep old rows, and Veilmark reads only Delta's and Iceberg's logs")


def _parent(location: str) -> str:
    return location.rpartition("/")[0]
