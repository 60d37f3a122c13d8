"""Making an input file readable at a local path. Of a split Parquet file in a bucket, only its part is downloaded."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from veilmark_store.inputs.files import InputFile
from veilmark_store.locations import is_remote
from veilmark_worker.reading.parquet import rows_of_part

END_BYTES = 2**18  # read from each end at first, which holds most footers
_MAGIC = b"PAR1"


def fetch(file: InputFile, to: Path) -> None:
    if not is_remote(file.location):
        to.symlink_to(file.location)
        return
    from veilmark_store.inputs import remote

    if file.parts > 1 and _fetch_footer(file, to):
        remote.download_ranges(file, _bytes_of_part(file, pq.read_metadata(to)), to)
    else:
        remote.download(file, to)


def _fetch_footer(file: InputFile, to: Path) -> bool:
    """Make a sparse file with the first bytes and the footer in their places. False if it is not plain Parquet."""
    from veilmark_store.inputs.remote import download_ranges

    to.touch()
    os.truncate(to, file.size)
    whole = range(file.size)
    download_ranges(file, [whole[:END_BYTES], whole[-END_BYTES:]], to)
    with to.open("rb") as copy:
        first = copy.read(len(_MAGIC))
        copy.seek(max(0, file.size - 8))
        length, last = int.from_bytes(copy.read(4), "little"), copy.read()
    if first != _MAGIC or last != _MAGIC:
        return False
    download_ranges(file, [whole[-length - 8 : -END_BYTES]], to)
    return True


def _bytes_of_part(file: InputFile, footer: pq.FileMetaData) -> Iterator[range]:
    """The row groups that hold the part's rows, in one range. DuckDB skips the others by their row numbers."""
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    rows, first_row = rows_of_part(file, sum(group.num_rows for group in groups)), 0
    wanted: list[list[int]] = []
    others: list[list[int]] = []
    for group in groups:
        if group.num_rows:
            overlaps = first_row < rows.stop and rows.start < first_row + group.num_rows
            (wanted if overlaps else others).append(_page_offsets(group))
        first_row += group.num_rows
    if wanted:
        # Up to the next row group, since some writers understate the size of a column.
        last = max(map(max, wanted))
        yield range(min(map(min, wanted)), min((min(each) for each in others if min(each) > last), default=file.size))


def _page_offsets(group: pq.RowGroupMetaData) -> list[int]:
    """Where its columns' pages begin. Some writers give 0 for a dictionary that is not there."""
    columns = [group.column(number) for number in range(group.num_columns)]
    return [offset for each in columns for offset in (each.data_page_offset, each.dictionary_page_offset) if offset]
