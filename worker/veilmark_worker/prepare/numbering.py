"""Giving ids or codes small whole numbers, which index arrays."""

import pyarrow as pa
import pyarrow.compute as pc


class Numbering:
    """Values are numbered as they first appear, so each keeps its number from one call to the next."""

    def __init__(self) -> None:
        self.values = pa.array([])

    def numbers(self, values: pa.Array | pa.ChunkedArray) -> pa.Array:
        known = self.values.cast(values.type)
        arrays = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        numbered = pc.dictionary_encode(pa.concat_arrays([known, *arrays]), null_encoding="encode")
        self.values = numbered.dictionary
        return numbered.indices[len(known) :]
