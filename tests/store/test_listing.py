import pytest

from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import list_input
from veilmark_store.objects import open_objects


def listed(store, names, path="sales"):
    objects = open_objects(store)
    for name in names:
        objects.create(f"sales/{name}", b"rows")
    return [file.location.removeprefix(f"{objects.url}/sales/") for file in list_input(f"{objects.url}/{path}").files]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("sales", ["a.csv", "b/c.parquet", "b/d/e.parquet"]),
        ("sales/a.csv", ["a.csv"]),
        ("sales/*/*.parquet", ["b/c.parquet"]),
        ("sales/**/*.parquet", ["b/c.parquet", "b/d/e.parquet"]),
        ("sales/*.dat", ["f.dat"]),
    ],
)
def test_a_file_a_folder_and_a_glob_give_their_data_files(any_store, path, expected):
    assert listed(any_store, ["a.csv", "b/c.parquet", "b/d/e.parquet", "b/_SUCCESS", "f.dat"], path) == expected


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("a.csv.gz", "the same rows in two formats"),
        ("_delta_log/0.json", "keep old rows"),
        ("metadata/v1.metadata.json", "keep old rows"),
    ],
)
def test_files_that_would_repeat_a_row_are_refused(any_store, other, cause):
    with pytest.raises(BadData, match=cause):
        listed(any_store, ["a.parquet", other])
