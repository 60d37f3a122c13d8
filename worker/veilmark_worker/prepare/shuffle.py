"""Moving partial sums between tasks, so that all of a unit's rows meet in one bucket."""

from pathlib import Path

from veilmark_store.errors import VeilmarkError
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_worker.prepare.grains import Grain
from veilmark_worker.reading.sql import Connection, literal, literals

_HASH_PROBE = "hash probe"


def scatter(connection: Connection, folder: Path, partials: dict[str, str], buckets: int, output: Output) -> None:
    output.add(_HASH_PROBE, _hash_probe(connection))
    for grain, sql in partials.items():
        destination = folder / grain
        connection.execute(f"""COPY (SELECT *, hash(unit) % {buckets} AS bucket FROM ({sql}))
            TO {literal(destination)} (FORMAT parquet, PARTITION_BY (bucket))""")
        for file in sorted(destination.glob("bucket=*/*.parquet")):
            output.add(f"{grain}/{file.parent.name.removeprefix('bucket=')}", file.read_bytes())


def gather(
    connection: Connection, folder: Path, workspace: Workspace, scans: list[Done], grains: list[Grain], bucket: int
) -> dict[str, str]:
    """SQL for each grain that has rows in this bucket."""
    if len(set(workspace.pieces(scans, _HASH_PROBE))) > 1:
        raise VeilmarkError("workers run versions of DuckDB that hash differently, which would split units; align them")
    partials = {}
    for grain in grains:
        files = []
        for number, piece in enumerate(workspace.pieces(scans, f"{grain.name}/{bucket}")):
            files.append(folder / f"{grain.name}-{number}.parquet")
            files[-1].write_bytes(piece)
        if files:
            partials[grain.name] = f"FROM read_parquet({literals(files)}, hive_partitioning = false)"
    return partials


def _hash_probe(connection: Connection) -> bytes:
    return str(connection.execute("SELECT hash('unit'), hash('a unit with a long name')").fetchall()).encode()
