"""Published runs whose tables are replaced by large generated ones, for tests and benchmarks of reading."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilmark_store.published import Manifest
from veilmark_store.records import digest


def region_names(count):
    return [f"Region {number}" for number in range(count)]


def enlarged(table, regions, copies=1):
    """`regions` regions, each with the rows of the table's first region and new figures.

    With `copies`, each has so many times those rows, which differ in the last column before the figure.
    """
    figure = "count" if "count" in table.column_names else "value"
    own = np.flatnonzero(table["region"].to_numpy() == table["region"][0].as_py())
    table = table.take(np.tile(own, regions * copies))
    groups = np.random.default_rng(0).lognormal(3, 1, (regions * copies, len(own)))
    columns = {"region": np.repeat(region_names(regions), len(own) * copies), figure: np.sort(groups).ravel()}
    if copies > 1:
        key = table.column_names[table.column_names.index(figure) - 1]
        columns[key] = (np.arange(len(table)) % (len(own) * copies)).astype(str)
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    return table


def as_parquet(table, row_group_rows):
    pq.write_table(table, sink := pa.BufferOutputStream(), row_group_size=row_group_rows)
    return bytes(sink.getvalue())


def replace_files(run_folder, files):
    """Write these files, by their paths in the manifest, and give the manifest their hashes."""
    for path, data in files.items():
        (run_folder / path).write_bytes(data)
    manifest = Manifest.decode((run_folder / "manifest.json").read_bytes(), "manifest")
    hashes = manifest.files | {path: digest(data) for path, data in files.items()}
    (run_folder / "manifest.json").write_bytes(manifest.model_copy(update={"files": hashes}).encode())
