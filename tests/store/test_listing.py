import json

import pytest

from veilmark_store.errors import BadData, Conflict
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.listing import Listing, list_input
from veilmark_store.ledger.chain import Chain
from veilmark_store.ledger.sources import Claim, Sources
from veilmark_store.locations import resolve
from veilmark_store.objects import open_objects
from veilmark_store.runs.plan import Pins
from veilmark_store.spec.dataset import Dataset


def listed(store, names, path="sales", kind="files"):
    """`names` may be a dict that gives each file's text."""
    objects = open_objects(str(store))
    for name in names:
        objects.create(f"sales/{name}", (names[name] if isinstance(names, dict) else "rows").encode())
    found = getattr(list_input(f"{objects.url}/{path}"), kind)
    return [getattr(file, "location", file).removeprefix(f"{objects.url}/sales/") for file in found]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("sales", ["a.csv", "b/c.parquet", "b/d/e.parquet"]),
        ("sales/a.csv", ["a.csv"]),
        ("sales/*/*.parquet", ["b/c.parquet"]),
        ("sales/**/*.parquet", ["b/c.parquet", "b/d/e.parquet"]),
        ("sales/*.log", ["f.log"]),
    ],
)
def test_a_file_a_folder_and_a_glob_give_their_data_files(any_store, path, expected):
    assert listed(any_store, ["a.csv", "b/c.parquet", "b/d/e.parquet", "b/_SUCCESS", "f.log"], path) == expected


def test_files_are_found_under_the_names_that_exporters_give_them(tmp_path):
    names = ["0000_part_00", "0001_part_00.gz", "0002_part_00.zst", "late.parquet.gzip", "part-0-ab12.c000", "A.CSV"]
    names += ["part-1.c000.snappy.parquet", "data_0_0_0.csv.gz", "sales.csv000", "sales.csv_0_1_0", "b.psv"]
    names += ["export.2025-03", "part-2.c000.gz", "c.parquet.snappy"]
    assert listed(tmp_path, names) == sorted(names)


def test_notes_backups_and_hidden_files_are_left_out_and_named(tmp_path):
    others = ["README.md", "README.txt", "a.csv.bak", "a.csv.metadata", "a.xlsx", "_old.csv", "schema.json", "manifest"]
    assert listed(tmp_path, ["a.csv", ".a.csv.crc", *others]) == ["a.csv"]
    assert listed(tmp_path, [], kind="skipped") == sorted(others)


def test_a_temporary_copy_is_hidden_though_its_name_has_an_equals_sign(tmp_path):
    """rsync writes such a copy beside the file that it replaces, and leaves it there if it is killed."""
    names = ["_day=1/a.csv", "day=2.csv"]
    assert listed(tmp_path, [*names, ".day=2.csv.4Fk2Qx", "._day=2.csv", "._day=1.tmp/a.csv"]) == names


@pytest.mark.parametrize(
    "other", ["b.dat", "b.xlsx", "b.orc", "b.jsonl.gz", "b.csv.xz", "b.zip", "b.json", "b.csv.tmp", "b.csv._COPYING_"]
)
def test_a_file_that_may_hold_rows_is_refused_by_name_until_a_glob_decides(tmp_path, other):
    with pytest.raises(BadData, match=f"may hold rows.*{other}.*glob"):
        listed(tmp_path, ["a.csv", other])
    assert listed(tmp_path, [], "sales/*.csv") == ["a.csv"]
    assert listed(tmp_path, [], f"sales/*{other[1:]}") == [other]


def test_a_file_that_is_also_behind_a_link_is_read_once_from_its_own_partition(tmp_path):
    listed(tmp_path, ["month=2025-03/a.csv"])
    for link in ("current", "newest"):
        (tmp_path / "sales" / link).symlink_to("month=2025-03")
    assert listed(tmp_path, []) == ["month=2025-03/a.csv"]


def test_a_link_to_a_file_that_is_gone_is_refused(tmp_path):
    listed(tmp_path, ["a.csv"])
    (tmp_path / "sales/b.csv").symlink_to(tmp_path / "unmounted.csv")
    with pytest.raises(BadData, match=r"b\.csv is a link"):
        listed(tmp_path, [])


def test_a_store_inside_the_data_folder_is_not_read(any_store):
    inner = ["out/ledger/sales/000000001.json", "out/releases/r/all/1/t.parquet", "veilmark-store/runs/r/x.json"]
    inner += ["new/runs/r/all/1/request-0001.json", "new/private/runs/r/all/1/salt"]
    assert listed(any_store, ["a.csv", *inner]) == ["a.csv"]


@pytest.mark.parametrize("other", ["a.csv.gz", "a.gz", "a.parquet.gzip", "a.parquet.1"])
def test_one_file_in_two_formats_is_refused(tmp_path, other):
    with pytest.raises(BadData, match="the same rows in two formats"):
        listed(tmp_path, ["a.parquet", other])


@pytest.mark.parametrize("path", ["sales", "sales/year=2025", "sales/*/*.parquet"])
@pytest.mark.parametrize(
    ("other", "name"),
    [
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-3", "Paimon"),
        ("year=2025/ducklake-0196f1c2-7a3b-7c00-8d11-0123456789ab.parquet", "DuckLake"),
    ],
)
def test_a_table_with_no_reader_is_refused_by_name_however_it_is_reached(any_store, path, other, name):
    with pytest.raises(BadData, match=f"the {name} table .* keep old rows"):
        listed(any_store, ["year=2025/a.parquet", other], path)


def test_a_hive_table_with_transactions_is_refused_by_name(tmp_path):
    with pytest.raises(BadData, match="Hive ACID"):
        listed(tmp_path, ["base_0000005/000000_0", "delta_0000001_0000001_0000/000000_0"])


def batch(*names):
    entries = (json.dumps({"path": f"s3a://lake/stream/{name}", "isDir": False, "action": "add"}) for name in names)
    return "\n".join(["v1", *entries])


@pytest.mark.parametrize(
    ("path", "count"), [("sales", 3), ("sales/**/*.parquet", 3), ("sales/city=New York", 2), ("sales/*York/*", 2)]
)
def test_a_streaming_folder_gives_only_the_files_of_committed_batches(any_store, path, count):
    live = ["city=New York/a.parquet", "city=New York/b.parquet", "city=Reno/c.parquet"]
    log = {
        "_spark_metadata/8": batch("city=Reno/expired.parquet"),
        "_spark_metadata/9.compact": batch("city=New%20York/a.parquet", "city=Reno/c.parquet"),
        "_spark_metadata/10": batch("city=New%20York/b.parquet"),
        "_spark_metadata/.11.tmp": batch("city=New%20York/retried.parquet"),
    }
    assert (
        listed(any_store, dict.fromkeys([*live, "city=New York/retried.parquet"], "rows") | log, path) == live[:count]
    )


@pytest.mark.parametrize(
    ("log", "cause"),
    [({"0": batch("a.csv"), "2": batch()}, "lacks batch 1"), ({"0": "v2"}, "v1"), ({"0": batch("b.csv")}, "not exist")],
)
def test_a_streaming_folder_with_a_broken_log_is_refused(tmp_path, log, cause):
    with pytest.raises(BadData, match=cause):
        listed(tmp_path, {"a.csv": "rows"} | {f"_spark_metadata/{name}": text for name, text in log.items()})


def test_a_streaming_folder_names_its_uncommitted_files_even_before_its_first_batch(tmp_path):
    (tmp_path / "sales/_spark_metadata").mkdir(parents=True)
    assert listed(tmp_path, ["a.parquet"]) == []
    assert listed(tmp_path, [], kind="skipped") == ["a.parquet"]


def test_files_that_databricks_replaced_or_never_committed_are_left_out(tmp_path):
    old, new, failed = (f"part-00000-tid-{job}-ab-1-c000.csv" for job in (11, 22, 33))
    files = dict.fromkeys([old, new, failed], "rows") | dict.fromkeys(["_started_22", "_started_33"], "")
    assert listed(tmp_path, files | {"_committed_22": json.dumps({"added": [new], "removed": [old]})}) == [new]


def test_a_listing_that_names_no_table_values_still_opens():
    stored = b'{"format":1,"groups":[[{"location":"/d/zip=02134/a.csv","size":4,"version":"1","part":0,"parts":1}]]}'
    ((file,),) = Pins.decode(stored, "listing").groups
    assert (file.size, file.partitions) == (4, {"zip": "02134"})


def sources(objects, name, url):
    dataset = Dataset(name=name, path=resolve(url), unit="firm", budget=1)
    return Sources(objects, dataset, Listing([InputFile(f"{dataset.path}/2025/a.csv", 4, "1")], []))


DFS, BLOB = "lake@acme.dfs.core.windows.net", "lake@acme.blob.core.windows.net"
AZURE = ["az://lake", "abfs://lake", f"abfss://{DFS}", f"az://{DFS}", f"wasbs://{BLOB}"]


@pytest.mark.parametrize("ending", ["", "/2025"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((first, second) for first in AZURE[:3] for second in AZURE),
        *(("s3://lake", second) for second in ("s3a://lake", "S3N://lake/", "s3://me@lake:443")),
        ("gs://lake", "gcs://lake"),
    ],
)
def test_every_spelling_of_a_bucket_has_one_budget(tmp_path, first, second, ending):
    objects = open_objects(str(tmp_path))
    sources(objects, "sales", f"{first}/sales").claim()
    sources(objects, "sales", f"{second}/sales{ending}").check()
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        sources(objects, "again", f"{second}/sales{ending}").check()


@pytest.mark.parametrize("other", ["abfs://lake@other.dfs.core.windows.net", "az://pond", "s3://lake"])
def test_another_account_container_or_cloud_is_another_dataset(tmp_path, other):
    objects = open_objects(str(tmp_path))
    sources(objects, "sales", f"abfss://{DFS}/sales").claim()
    sources(objects, "other", f"{other}/sales").claim()
    assert len(objects.keys("private/sources")) == 2


def test_of_two_recorded_spellings_the_first_keeps_its_budget(tmp_path):
    objects = open_objects(str(tmp_path))
    for name, path in (("sales", "az://lake/sales"), ("again", f"abfs://{DFS}/sales")):
        claims = iter([Claim(dataset=name, path=path, from_store=None, targets=[])])
        Chain(objects, "private/sources", Claim).extend(claims.__next__)
    sources(objects, "sales", "az://lake/sales").check()
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        sources(objects, "again", f"abfs://{DFS}/sales").check()
