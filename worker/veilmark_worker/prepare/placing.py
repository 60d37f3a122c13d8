"""Which region each row's code belongs to."""

import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.region_map import RegionMap
from veilmark_store.spec.fields import canonical

NOWHERE = -1
REMEMBERED_CODES = 250_000


class Placer:
    """Asks the map once for each spelling of a code."""

    def __init__(self, region_map: RegionMap, missing: tuple[str, ...]) -> None:
        self._map, self._missing = region_map, {text.strip() for text in missing}
        self._positions = {region: number for number, region in enumerate(region_map.regions)}
        self._codes: pa.Array | None = None
        self._regions = pa.array([], pa.int32())

    def regions(self, codes: pa.Array) -> pa.Array:
        if self._codes is None or len(self._codes) > REMEMBERED_CODES:
            self._codes, self._regions = pa.array([], codes.type), self._regions[:0]
        # Codes are numbered as they first appear, so the known ones keep their numbers.
        known = len(self._codes)
        numbered = pc.dictionary_encode(pa.concat_arrays([self._codes, codes]), null_encoding="encode")
        found = pa.array(map(self._position, numbered.dictionary[known:].to_pylist()), pa.int32())
        self._codes, self._regions = numbered.dictionary, pa.concat_arrays([self._regions, found])
        return self._regions.take(numbered.indices[known:])

    def _position(self, code: str | int | None) -> int:
        if code is None or (text := str(code).strip()) in self._missing:
            return NOWHERE
        region = self._map.region_of(canonical(text) if "." in text else text)
        return NOWHERE if region is None else self._positions[region]
