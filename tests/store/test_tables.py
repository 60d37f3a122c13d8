"""Delta and Iceberg tables give the rows that their own libraries give, or are refused by name."""

import json
import shutil
import sys

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.transforms import MonthTransform
from pyiceberg.typedef import Record
from pyiceberg.types import StringType

from tests.support.lake import homes, iceberg_table, upload, write_delta
from tests.support.releases import HOMES, run_inline, write_spec
from veilmark_scheduler.input_files import find_input
from veilmark_store.errors import BadData, Conflict
from veilmark_store.inputs.listing import list_input
from veilmark_store.objects import open_objects
from veilmark_store.spec import load_spec

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def spec(folder, path="sales", dataset=None, **changes):
    terms = {"path": str(path), "budget": 1e12} | (dataset or {})
    return write_spec(folder, terms, statistic=[HOMES], regions=None, epsilon=1e9, **changes)


def count(folder, path="sales", **changes):
    return round(run_inline(spec(folder, path, **changes), "2025-03").table("homes")["count"].sum())


@pytest.fixture
def delta(tmp_path):
    """It has 12 rows, and files for 29."""
    write_delta(tmp_path / "sales", homes(17, year="2025"), partition_by=["year"])
    write_delta(tmp_path / "sales", homes(12, year="2025"), mode="overwrite")
    return tmp_path / "sales"


@pytest.fixture
def iceberg(tmp_path):
    """It has 12 rows, and files for 29."""
    table = iceberg_table(tmp_path / "sales", homes(1).schema)
    table.append(homes(17))
    table.overwrite(homes(12))
    return table


@pytest.mark.parametrize(
    "path", ["sales", "sales/year=2025", "sales/year=2025/*.parquet", "sal*/**/*.parquet", "links"]
)
def test_a_delta_table_gives_its_current_rows_however_it_is_reached(tmp_path, delta, path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/latest").symlink_to(delta / "year=2025")
    assert count(tmp_path, path) == 12


@pytest.mark.parametrize("path", ["sales", "sales/year=2025/*.parquet"])
def test_a_delta_table_in_a_bucket_gives_its_current_rows(tmp_path, delta, bucket, path):
    upload(delta, open_objects(bucket))
    assert count(tmp_path, f"{bucket}/{path}") == 12


def test_a_delta_table_may_be_in_a_folder_with_an_odd_name(tmp_path, delta):
    assert len(list_input(str(delta.rename(tmp_path / "Q1 #2 [é]"))).files) == 1


def test_a_delta_table_is_read_from_its_checkpoint_after_a_delete_and_a_compaction(tmp_path, delta):
    write_delta(delta, homes(5, year="2025"))
    table = DeltaTable(delta)
    table.delete("brokerage = 0")
    table.optimize.compact()
    table.create_checkpoint()
    (delta / "_delta_log" / f"{0:020}.json").unlink()
    assert count(tmp_path) == 15


def test_a_delta_table_gives_partition_values_and_nulls_for_an_added_column(tmp_path):
    write_delta(tmp_path / "sales", homes(5, city="A/B 50%: é"), partition_by=["city"])
    write_delta(tmp_path / "sales", homes(3, city="A/B 50%: é", type="house"), schema_mode="merge")
    write_delta(tmp_path / "sales", homes(2, city="Reno", type="house"))
    assert count(tmp_path, where={"city": "A/B 50%: é", "type": "house"}) == 3


def commit(delta, *actions):
    (delta / "_delta_log" / f"{2:020}.json").write_text("\n".join(map(json.dumps, actions)))


def protocol(feature):
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features}


def last_action(delta, version, kind):
    lines = (delta / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def test_deletion_vectors_are_refused_once_a_file_has_one(tmp_path, delta):
    commit(delta, protocol("deletionVectors"))
    assert count(tmp_path) == 12
    added = last_action(delta, 1, "add")
    vector = {"storageType": "u", "pathOrInlineDv": "^-aqEH.-t@S}K{vb[*k^", "offset": 1, "sizeInBytes": 34}
    removal = {"remove": {"path": added["path"], "dataChange": True}}
    commit(
        delta, protocol("deletionVectors"), removal, {"add": added | {"deletionVector": vector | {"cardinality": 1}}}
    )
    with pytest.raises(BadData, match="deletion vectors"):
        list_input(str(delta))


def test_column_mapping_is_refused(delta):
    metadata = last_action(delta, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": field["name"]}
    mapping = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"}
    changed = metadata | {"schemaString": json.dumps(schema), "configuration": mapping}
    commit(delta, protocol("columnMapping"), {"metaData": changed})
    with pytest.raises(BadData, match="column mapping"):
        list_input(str(delta))


def test_a_delta_feature_that_is_not_known_is_refused(delta):
    commit(delta, protocol("rowsInTheSky"))
    with pytest.raises(BadData, match="rowsInTheSky"):
        list_input(str(delta))


def test_a_table_that_lacks_a_file_or_has_a_stray_one_is_refused(delta):
    (delta / "late.csv").write_text("brokerage\n1\n")
    with pytest.raises(BadData, match=r"late\.csv .* no part of it"):
        list_input(str(delta))
    (delta / "late.csv").unlink()
    (delta / last_action(delta, 1, "add")["path"]).unlink()
    with pytest.raises(BadData, match="does not exist"):
        list_input(str(delta))


def test_a_shallow_clone_is_read_whole_and_shares_its_budget(tmp_path, delta):
    (tmp_path / "clone/_delta_log").mkdir(parents=True)
    added = last_action(delta, 1, "add")
    actions = [{kind: last_action(delta, 0, kind)} for kind in ("protocol", "metaData")]
    actions.append({"add": added | {"path": f"{delta.as_uri()}/{added['path']}"}})
    (tmp_path / "clone/_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert count(tmp_path, "clone") == 12
    with pytest.raises(Conflict, match="second budget"):
        count(tmp_path, name="again", dataset={"name": "again"})


@pytest.mark.parametrize(("table", "package"), [("delta", "deltalake"), ("iceberg", "pyiceberg")])
def test_a_missing_extra_is_named(request, tmp_path, monkeypatch, table, package):
    request.getfixturevalue(table)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(BadData, match=rf"veilmark\[{table}\]"):
        list_input(str(tmp_path / "sales"))


@pytest.mark.parametrize("path", ["sales", "sales/data", "sales/**/*.parquet"])
def test_an_iceberg_table_gives_its_current_rows_however_it_is_reached(tmp_path, iceberg, path):
    assert count(tmp_path, path) == 12


def test_an_iceberg_table_that_was_moved_to_a_bucket_is_read_there(tmp_path, iceberg, bucket):
    upload(tmp_path / "sales", open_objects(bucket))
    shutil.rmtree(tmp_path / "sales")
    assert count(tmp_path, f"{bucket}/sales/data") == 12


def test_an_iceberg_metadata_file_pins_its_snapshot_and_shares_the_tables_budget(tmp_path, iceberg):
    pinned = iceberg.metadata_location
    iceberg.append(homes(4))
    assert count(tmp_path, pinned) == 12
    with pytest.raises(Conflict, match="second budget"):
        count(tmp_path, name="again", dataset={"name": "again"})


def test_an_iceberg_table_whose_current_metadata_is_in_doubt_is_refused(tmp_path, iceberg):
    iceberg_table(tmp_path / "sales", homes(1).schema).append(homes(1))
    with pytest.raises(BadData, match="only its catalog knows"):
        list_input(str(tmp_path / "sales"))


def test_a_version_hint_that_names_an_older_metadata_file_is_a_doubt(tmp_path, iceberg):
    (tmp_path / "sales/metadata/version-hint.text").write_text(iceberg.metadata_location.rpartition("/")[2])
    assert len(list_input(str(tmp_path / "sales")).files) == 1
    iceberg.append(homes(4))
    with pytest.raises(BadData, match="only its catalog knows"):
        list_input(str(tmp_path / "sales"))


def test_an_iceberg_table_opens_only_the_window_and_has_nulls_for_an_added_column(tmp_path):
    table = iceberg_table(tmp_path / "sales", homes(1).schema)
    table.update_spec().add_field("closed", MonthTransform()).commit()
    for month in (2, 3):
        add_file(table, tmp_path, homes(5, month), month)
    table.update_schema().add_column("type", StringType()).commit()
    add_file(table, tmp_path, homes(3, type="house"), 3)
    assert len(find_input(load_spec(spec(tmp_path)), "2025-03").files) == 2
    assert count(tmp_path, where={"type": "house"}) == 3


def add_file(table, folder, rows, month=None, content=DataFileContent.DATA):
    """pyiceberg writes no delete files, and needs a further package for month partitions."""
    pq.write_table(rows, path := folder / "sales" / f"{month}-{len(rows)}.parquet")
    file = DataFile.from_args(
        content=content,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(*([55 * 12 + month - 1] if month else [])),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = table.spec().spec_id
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(file)


def test_iceberg_delete_files_are_refused(tmp_path, iceberg):
    add_file(iceberg, tmp_path, homes(1), content=DataFileContent.POSITION_DELETES)
    with pytest.raises(BadData, match="delete files"):
        list_input(str(tmp_path / "sales"))


def test_a_renamed_iceberg_column_is_refused(tmp_path, iceberg):
    iceberg.update_schema().rename_column("closed", "listed").commit()
    with pytest.raises(BadData, match="'closed' was renamed"):
        list_input(str(tmp_path / "sales"))
