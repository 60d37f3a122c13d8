"""Arrow tables as bytes, for scratch."""

import io

import pyarrow as pa


def to_bytes(table: pa.Table, *, compress: bool = True) -> bytes:
    sink = io.BytesIO()  # which hands over its bytes with no copy
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compress else None, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def from_bytes(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
