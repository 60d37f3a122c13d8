import pytest

from veilmark_store.errors import BadInput
from veilmark_store.region_map import RegionMap

CLEAN = {"02134": "Boston", "94110": "San Francisco, CA"}


@pytest.mark.parametrize(
    "data",
    [
        b'code,region\n02134,Boston\n94110,"San Francisco, CA"\n',
        b"\xef\xbb\xbfRegion;Code\r\nBoston;02134\r\n;\r\nSan Francisco, CA;94110.0",
        b"\n code \t region \r 02134 \t Boston \r94110\tSan Francisco, CA\r",
    ],
)
def test_a_map_as_spreadsheets_save_it_is_the_clean_map(data):
    assert RegionMap.parse(data, "map.csv").codes == CLEAN


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"code,region\n7,A\n7.0,A\n", "line 3: the code 7 is repeated"),
        (b"code,region\n7,A\n8\n", "line 3: 1 fields"),
        (b"code,region\n7,San Francisco, CA\n", "line 2: 3 fields"),
        (b"code,region\n7,\n", "line 2: both"),
        (b'code,region\n7,"San Fran\n8,B\n', "line 3: a cut"),
        (b"Our regions\ncode,region\n7,A\n", "must begin with a header"),
        (b"code,region\n7,Montr\xe9al\n", "not UTF-8"),
        (b"code,region,lat,lon\n7,A,nan,1\n", "line 2: lat and lon"),
        (b"code,region\n", "between 1 and"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        RegionMap.parse(data, "map.csv")


@pytest.mark.parametrize(
    ("code", "region"),
    [
        ("2134", "Boston"),
        ("02134-1234", "Boston"),
        ("21341234", "Boston"),
        ("00501", "Holtsville"),
        ("m5v 2t6", "Toronto"),
        ("M5V2T6", "Toronto"),
        ("10001-0001", "East"),
        ("10001-0003", None),
        ("21340", None),
    ],
)
def test_every_spelling_of_a_postcode_finds_its_region(code, region):
    codes = {"02134": "Boston", "501": "Holtsville", "M5V": "Toronto", "10001-0001": "East", "10001-0002": "West"}
    assert RegionMap(codes).region_of(code) == region


def test_a_published_map_is_inert_in_a_spreadsheet_and_reads_back():
    region_map = RegionMap({"-1": "=1+1", "@a": "'quoted"})
    assert region_map.to_csv() == b"code,region\r\n-1,'=1+1\r\n'@a,'quoted\r\n"
    assert RegionMap.parse(region_map.to_csv(), "map.csv") == region_map
