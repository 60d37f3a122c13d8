"""Keys that a run would take as they stand, though they probably mean something else."""

import json
import tempfile
from pathlib import Path

from veilmark_store.runs.plan import Pins
from veilmark_store.spec import Release
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import Connection, database, literal, literals
from veilmark_worker.reading.values import CellType

_LIKE_NO_VALUE = r"na n/a #n/a #na <na> nan nat null (null) <null> none nil \n \\n - -- . ? unknown missing".split()  # noqa: SIM905
_EXAMPLES = 3


def key_warnings(release: Release, pins: Pins) -> list[str]:
    """Warnings about the units and entities in all the planned files. They quote the data."""
    unit = release.dataset.unit
    if unit is None:
        return []
    names = list(dict.fromkeys([unit, *(each.entity for each in release.statistics if each.entity)]))
    with database() as (connection, folder):
        connection.execute("CREATE TEMP TABLE keys (name VARCHAR, key VARCHAR)")
        for files in filter(None, pins.groups):
            with tempfile.TemporaryDirectory(dir=folder) as copies:
                _collect(connection, Source(connection, Path(copies), files, release.dataset), names)
        return [*_respelled_units(connection, unit), *_like_no_value(connection)]


def _collect(connection: Connection, source: Source, names: list[str]) -> None:
    """Keep every unit, and those entities that look like no value."""
    keys = [f"{source.column(name, CellType.ID)}::VARCHAR" for name in names]
    with source.explaining_errors():
        connection.execute(f"""INSERT INTO keys SELECT DISTINCT name, key FROM (
                SELECT unnest({literals(names)}) AS name, unnest([{", ".join(keys)}]) AS key FROM ({source.sql()}))
            WHERE name = {literal(names[0])} OR list_contains({literals(_LIKE_NO_VALUE)}, lower(key))""")


def _respelled_units(connection: Connection, unit: str) -> list[str]:
    bare = r"regexp_replace(lower(nfc_normalize(key)), '[\s\pZ\p{Cf}]', '', 'g')"
    groups = connection.execute(f"""SELECT min(key), max(key), count(*) OVER () FROM keys WHERE name = {literal(unit)}
        GROUP BY {bare} HAVING min(key) <> max(key) ORDER BY 1 LIMIT {_EXAMPLES}""").fetchall()
    if not groups:
        return []
    examples = "; ".join(f"{first[:60]!r} and {last[:60]!r}" for first, last, _ in groups)
    return [
        f"WARNING: column {unit!r} holds units that differ only in case or spacing ({groups[0][2]:,} in all): "
        f"{examples}. Each spelling is protected by itself, so a unit with two of them loses up to twice ε."
    ]


def _like_no_value(connection: Connection) -> list[str]:
    found = connection.execute(f"""SELECT name, list(DISTINCT key ORDER BY key) FROM keys
        WHERE list_contains({literals(_LIKE_NO_VALUE)}, lower(key)) GROUP BY name ORDER BY name""").fetchall()
    return [
        f"WARNING: column {name!r} holds {' and '.join(map(repr, keys))}, which looks like no value but is read as a "
        f"key that all those rows share. If it is no value, set missing_in = {{ {json.dumps(name)} = "
        f"{json.dumps(keys)} }}."
        for name, keys in found
    ]
