"""Sorting more rows than fit in memory by a column of names, and cutting them into parts that split no name.

DuckDB could sort them, but it runs out of its memory on a panel with many covariates, and its files outlive a kill.
"""

from collections.abc import Iterable, Iterator
from math import isqrt

import pyarrow as pa
import pyarrow.compute as pc

from veilmark_steward.mobility.spill import Spill


class SortedRows:
    """Rows on disk, in runs that are each sorted by `column` and stored as small blocks."""

    def __init__(self, tables: Iterable[pa.Table], column: str, part_rows: int, spill: Spill) -> None:
        self._column, self._part_rows = column, part_rows
        self._block_rows = 3 * isqrt(part_rows)
        self._first_names: list[str] = []  # of each block
        self._blocks = spill.keep(block for run in _gathered(tables, part_rows) for block in self._sorted_blocks(run))

    def parts(self) -> Iterator[pa.Table]:
        """The rows in the order of the names' bytes, and then in the order given. They can be read only once.

        A part ends with the name that fills it, so the order in which the rows came cannot move its end.
        """
        size, held = self._part_rows, self._schema.empty_table()
        for table in self._merged():
            held = pa.concat_tables([held, table])
            while len(held) > size:
                names = held[self._column]
                end = size + _count(pc.equal(names[size:], names[size - 1]))
                yield held[:end]
                held = held[end:]
        self._blocks.close()
        if len(held):
            yield held

    def _sorted_blocks(self, run: pa.Table) -> Iterator[pa.Buffer]:
        self._schema = run.schema
        for block in self._sorted(run).to_batches(self._block_rows):
            self._first_names.append(block[self._column][0].as_py())
            yield block.serialize()

    def _merged(self) -> Iterator[pa.Table]:
        """Read the blocks by their first names. All rows before the next block's first name have then been read."""
        order = sorted(range(len(self._first_names)), key=self._first_names.__getitem__)
        step = 1 + self._part_rows // self._block_rows // 4
        held: dict[int, pa.RecordBatch] = {}
        for start in range(0, len(order), step):
            for number in order[start : start + step]:
                held[number] = pa.ipc.read_record_batch(self._blocks[number], self._schema)
            bound = pa.scalar(self._first_names[order[start + step]]) if start + step < len(order) else None
            ready = []
            for number in sorted(held):
                block = held.pop(number)
                end = len(block) if bound is None else _count(pc.less(block[self._column], bound))
                ready.append(block[:end])
                if end < len(block):
                    held[number] = block[end:]
            yield self._sorted(pa.Table.from_batches(ready))

    def _sorted(self, table: pa.Table) -> pa.Table:
        table = table.combine_chunks()
        return table.take(pc.sort_indices(table[self._column]))  # which is stable


def _gathered(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of `size`, but for the last."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if held:
        yield held


def _count(mask: pa.Array | pa.ChunkedArray) -> int:
    return int(pc.sum(mask, min_count=0).as_py())
