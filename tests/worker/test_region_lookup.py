import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from veilmark_store.region_map import RegionMap
from veilmark_worker.prepare.region_lookup import NOWHERE, RegionLookup

MAP = RegionMap({"0": "a", "1": "b", "2": "a", "-1": "c", "99999": "c", "100000": "b"})
POSITIONS = {0: 0, 1: 1, -1: 2, 99_999: 2, 100_000: 1}


@given(st.lists(st.lists(st.sampled_from([*POSITIONS, 2, 3, None, 2**62]), max_size=5), max_size=5))
def test_a_whole_codes_region_does_not_depend_on_the_codes_beside_it(batches):
    lookup = RegionLookup(MAP, missing=("2",))
    for codes in batches:
        assert lookup.regions(pa.array(codes, pa.int64())).to_pylist() == [POSITIONS.get(c, NOWHERE) for c in codes]
