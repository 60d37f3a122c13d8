"""The live files of a Delta table, by the deltalake library."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from veilmark_store.errors import Unavailable
from veilmark_store.inputs.partitions import Partitions
from veilmark_store.inputs.tables.snapshot import Snapshot, first_line, located, require, unreadable
from veilmark_store.locations import is_remote

if TYPE_CHECKING:
    from deltalake import DeltaTable

# With these, a live file holds just the table's rows under the table's names. The last two are checked for use.
_HARMLESS_FEATURES = {
    *("timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "variantType", "variantShredding"),
    *("columnMapping", "deletionVectors"),
}


def snapshot(root: str) -> Snapshot:
    require("deltalake", "Delta", root)
    import pyarrow as pa
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(root, storage_options=_storage_options(root) if is_remote(root) else None)
        _check_protocol(table, root)
        actions = pa.table(table.get_add_actions(flatten=False))
        columns = [field.name for field in table.schema().fields]
    except (DeltaError, OSError) as error:
        if is_remote(root) and isinstance(error, OSError):
            raise Unavailable("cannot use the dataset's bucket: the Delta log could not be fetched") from error
        raise unreadable("Delta", root, first_line(error)) from None
    wanted = [name for name in ("path", "partition", "null_count", "deletion_vector") if name in actions.column_names]
    files = actions.select(wanted).to_pylist()
    if any(file.get("deletion_vector") for file in files):
        raise unreadable("Delta", root, "it has deletion vectors", "Run REORG TABLE ... APPLY (PURGE)")
    return {located(unquote(file["path"]), root): _logged(file, columns) for file in files}


def _storage_options(root: str) -> dict[str, str]:
    """The settings that deltalake's own client needs, since it does not take them from the variables that we do."""
    from veilmark_store.objects.connection import allows_http

    options = {"allow_http": str(allows_http()).lower()}
    if root.startswith("s3://") and (endpoint := os.environ.get("AWS_ENDPOINT")):
        options["AWS_ENDPOINT_URL"] = endpoint
    return options


def _check_protocol(table: "DeltaTable", root: str) -> None:
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise unreadable("Delta", root, "it uses column mapping, so its files have other names for the columns")
    features = {feature.removesuffix("-preview") for feature in table.protocol().reader_features or ()}
    if unknown := features - _HARMLESS_FEATURES:
        raise unreadable("Delta", root, f"it uses the feature {', '.join(sorted(unknown))}")


def _logged(file: dict[str, Any], columns: list[str]) -> Partitions:
    """The values that the log gives for all of a file's rows: its partitions, and null for columns it may lack.

    A column with no statistics may have been added after the file was written.
    """
    counts, partition = file.get("null_count") or {}, file.get("partition") or {}
    added: Partitions = {name.lower(): None for name in columns if not isinstance(counts.get(name), int)}
    return added | {name.lower(): _text(value) for name, value in partition.items()}


def _text(value: object) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
