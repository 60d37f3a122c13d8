"""Which region each row's code belongs to."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from veilmark_store.region_map import RegionMap
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.labels import Labels
from veilmark_worker.prepare.numbering import Numbering
from veilmark_worker.reading.stored import SPACES

NOWHERE = -1
REMEMBERED_CODES = 250_000
_SMALL_CODES = 100_000  # whole numbers below this, such as postcodes, index a table, which is faster than hashing


class RegionLookup:
    """Turns codes into the positions of their regions, or `NOWHERE`. Each spelling is looked up only once."""

    def __init__(self, region_map: RegionMap, missing: tuple[str, ...], decimal: str | None = None) -> None:
        self._map, self._missing = region_map, set(map(canonical, missing))
        self._decimal = decimal
        self._positions = {region: number for number, region in enumerate(region_map.regions)}
        self._codes, self._regions = Numbering(), pa.array([], pa.int32())

    def regions(self, codes: pa.Array) -> pa.Array:
        if codes.type != pa.int64() or codes.null_count or not len(codes):
            return self._by_hashing(codes)
        whole = codes.to_numpy()
        if whole.min() < 0 or whole.max() >= _SMALL_CODES:
            return self._by_hashing(codes)
        table = np.zeros(whole.max() + 1, np.int32)
        table[whole] = 1
        present = np.flatnonzero(table)
        table[present] = self._by_hashing(pa.array(present)).to_numpy()
        return pa.array(table.take(whole))

    def _by_hashing(self, codes: pa.Array) -> pa.Array:
        if len(self._regions) > REMEMBERED_CODES:
            self._codes, self._regions = Numbering(), self._regions[:0]
        numbers = self._codes.numbers(codes)
        found = pa.array(map(self._position, self._codes.values[len(self._regions) :].to_pylist()), pa.int32())
        self._regions = pa.concat_arrays([self._regions, found])
        return self._regions.take(numbers)

    @cached_property
    def _labels(self) -> Labels:
        return Labels(list(self._map.codes), self._decimal)

    def _position(self, code: str | int | None) -> int:
        text = "" if code is None else canonical(str(code).strip(SPACES))
        if not text or text in self._missing:
            return NOWHERE
        region = self._map.region_of(text)
        if region is None and (position := self._labels.position(text)) is not None:
            region = self._map.codes[self._labels.labels[position]]
        return NOWHERE if region is None else self._positions[region]
