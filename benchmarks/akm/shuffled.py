"""`python -m benchmarks.akm.shuffled`: CPU time and memory of `veilmark mobility` on a large panel in random order.

Options that it does not know go to the command.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.akm.panels import MOVES, panel_in_pieces
from benchmarks.scale.measure import VEILMARK, measure

MAX_MEGABYTES = 2000  # for 50 million job-years
ROWS_AT_ONCE = 2_000_000
COLUMNS = "--worker worker --employer employer --year year --wage wage --wage-is-log"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--moves", choices=MOVES, default="anywhere")
    parser.add_argument("--text-ids", action="store_true", help="store ids as 14 characters, and not as integers")
    parser.add_argument("--private", action="store_true", help="buy the classes, and so fit no covariates")
    arguments, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        data, out, store = (Path(name, each) for each in ("panel", "out", "store"))
        write_shuffled(data, arguments.rows, arguments.moves, arguments.text_ids)
        places = ["--dataset", "panel", "--out", out, "--store", store]
        method = ["--covariate", "x1", "--covariate", "x2"]
        if arguments.private:
            method = ["--classify", "private", "--employers", write_list(data, Path(name, "list.parquet"))]
        cost = measure(VEILMARK, "mobility", data, *COLUMNS.split(), *places, *method, *others)
    print(cost.output.splitlines()[1])
    print(f"{cost.cpu:.0f} CPU s and {cost.megabytes:,.0f} MB.")
    if not arguments.private:  # whose draw holds the whole panel
        print(f"At most {MAX_MEGABYTES:,} MB: {'met' if cost.megabytes <= MAX_MEGABYTES else 'MISSED'}.")


def write_list(data: Path, path: Path) -> Path:
    """The panel's own employers stand in for a public list, in markets of 100."""
    employers = pc.unique(pq.read_table(data, columns=["employer"])["employer"])
    pq.write_table(pa.table({"employer": employers, "market": np.arange(len(employers)) // 100}), path)
    return path


def write_shuffled(folder: Path, rows: int, moves: str, text_ids: bool) -> None:
    """Deal each row to a file at random, and then shuffle each file."""
    rng = np.random.default_rng(2)  # simulation only
    folder.mkdir()
    paths = [folder / f"{number}.parquet" for number in range(-(-rows // ROWS_AT_ONCE))]
    writers: dict[Path, pq.ParquetWriter] = {}
    for columns in panel_in_pieces(rows, moves, len(paths)):
        table, file = pa.table(columns), rng.integers(len(paths), size=len(columns["year"]))
        for number, path in enumerate(paths):
            if path not in writers:
                writers[path] = pq.ParquetWriter(path, table.schema, use_dictionary=False)
            writers[path].write_table(table.take(np.flatnonzero(file == number)))
    for path, writer in writers.items():
        writer.close()
        table = pq.read_table(path)
        for name in ("worker", "employer") if text_ids else ():
            text = pc.utf8_lpad(table[name].cast(pa.string()), 14, name[0])
            table = table.set_column(table.column_names.index(name), name, text)
        pq.write_table(table.take(rng.permutation(len(table))), path)


if __name__ == "__main__":
    main()
