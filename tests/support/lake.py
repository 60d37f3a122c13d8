"""Delta and Iceberg tables, written by their own libraries."""

import pyarrow as pa


def homes(count, month=3, **columns):
    """Rows of one month of 2025."""
    closed = pa.array([f"2025-{month:02}-15"] * count).cast(pa.date32())
    return pa.table({"brokerage": list(range(count)), "closed": closed} | {k: [v] * count for k, v in columns.items()})


def write_delta(folder, rows, **options):
    from deltalake import write_deltalake

    write_deltalake(str(folder), rows, **{"mode": "append"} | options)


def iceberg_table(folder, schema, **properties):
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("lake", uri="sqlite://", warehouse=folder.parent.as_uri())
    catalog.create_namespace("db")
    return catalog.create_table("db.sales", schema, location=folder.as_uri(), properties=properties)


def upload(folder, objects):
    for path in folder.rglob("*"):
        if path.is_file():
            objects.create(str(path.relative_to(folder.parent)), path.read_bytes())
