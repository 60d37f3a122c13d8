"""The live files of an Iceberg table, by the pyiceberg library. Import it only once that is known to be installed."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pyiceberg.io import FileIO, InputFile, InputStream
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.transforms import IdentityTransform, TimeTransform

from veilmark_store.errors import VeilmarkError
from veilmark_store.inputs.partitions import Partitions
from veilmark_store.inputs.storage import read
from veilmark_store.inputs.tables.snapshot import Snapshot, first_line, located, unreadable


def metadata_of(location: str, root: str) -> TableMetadata:
    with _explaining_errors(root):
        data = read(location)
        text = gzip.decompress(data) if ".gz" in location.rpartition("/")[2] else data
        return TableMetadataUtil.parse_raw(text.decode())


def live_files(metadata: TableMetadata, root: str) -> Snapshot:
    _check_columns(metadata, root)
    files, current = _TableFiles(metadata, root), metadata.current_snapshot()
    with _explaining_errors(root):
        manifests = current.manifests(files) if current else []
        live = [
            (entry.data_file, each.partition_spec_id)
            for each in manifests
            for entry in each.fetch_manifest_entry(files)
        ]
    for file, _ in live:
        if file.content != DataFileContent.DATA:
            raise unreadable("Iceberg", root, "it has delete files", "Compact it, with rewrite_data_files or OPTIMIZE")
        if file.file_format != FileFormat.PARQUET:
            raise unreadable("Iceberg", root, f"it has {file.file_format.value} files")
    names = {field.field_id: field.name.lower() for field in metadata.schema().fields}
    return {files.locate(file.file_path): _logged(file, spec, names, metadata) for file, spec in live}


def _check_columns(metadata: TableMetadata, root: str) -> None:
    """Refuse a table whose columns cannot be read by name.

    Iceberg finds a file's columns by id, and Veilmark by name. The two agree only if none was renamed or replaced.
    """
    current = metadata.schema()
    names = {id: current.find_column_name(id) for id in current.field_ids}
    ids = {name: id for id, name in names.items()}
    for schema in metadata.schemas:
        for id in schema.field_ids:
            name = schema.find_column_name(id)
            if names.get(id, name) != name or ids.get(name, id) != id:
                raise unreadable(
                    "Iceberg", root, f"its column {name!r} was renamed or replaced, but not in older files"
                )
    for field in current.fields:
        if field.initial_default is not None:
            raise unreadable("Iceberg", root, f"its column {field.name!r} has a default value that older files lack")


def _logged(file: DataFile, spec_id: int, names: dict[int, str], metadata: TableMetadata) -> Partitions:
    """The values that the manifest gives for all of a file's rows: its partitions, and null for columns it may lack.

    A column with no statistics may have been added after the file was written.
    A partition such as month(closed) is given as a value of `closed`. The file has that column, which comes first,
    so the value serves only to choose the files of a window.
    """
    measured = file.column_sizes or {}
    values: Partitions = {name: None for id, name in names.items() if id not in measured}
    for position, field in enumerate(metadata.specs()[spec_id].fields):
        if field.source_id in names and isinstance(field.transform, IdentityTransform | TimeTransform):
            value, source_type = file.partition[position], metadata.schema().find_type(field.source_id)
            values[names[field.source_id]] = (
                None if value is None else field.transform.to_human_string(source_type, value)
            )
    return values


@contextmanager
def _explaining_errors(root: str) -> Iterator[None]:
    """Turn any error in the block into "this table is unreadable". pyiceberg's errors have no common class."""
    try:
        yield
    except (VeilmarkError, MemoryError):
        raise
    except Exception as error:
        raise unreadable("Iceberg", root, f"its metadata is damaged or too new ({first_line(error)})") from None


class _TableFiles(FileIO):
    """Gives pyiceberg a table's files through our own client, so that one set of credentials serves."""

    def __init__(self, metadata: TableMetadata, root: str) -> None:
        super().__init__()
        self._written_at, self._root = located(metadata.location.rstrip("/"), root), root

    def locate(self, uri: str) -> str:
        """The file's present location. Iceberg's paths are absolute, so they are wrong once a table is moved."""
        location = located(uri, self._root)
        if location.startswith(f"{self._written_at}/"):
            return self._root + location[len(self._written_at) :]
        return location

    def new_input(self, location: str) -> InputFile:
        return _Fetched(self.locate(location))

    def new_output(self, location: str) -> NoReturn:
        raise NotImplementedError("an input is never written")

    def delete(self, location: object) -> NoReturn:
        raise NotImplementedError("an input is never written")


class _Fetched(InputFile):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._data = read(location)

    def __len__(self) -> int:
        return len(self._data)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> InputStream:
        return io.BytesIO(self._data)
