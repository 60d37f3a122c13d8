"""One contract for every kind of store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from veilmark_store.errors import Unavailable, VeilmarkError
from veilmark_store.objects import open_objects, probe


@pytest.fixture
def objects(any_store):
    return open_objects(any_store)


def test_an_object_is_created_once_and_never_changes(objects):
    assert objects.get("a/b") is None
    assert not objects.exists("a/b")
    assert objects.create("a/b", b"first")
    assert not objects.create("a/b", b"second")
    assert objects.settle("a/b", b"third") == b"first"
    assert objects.exists("a/b")
    assert objects.get("a/b", (1, 4)) == b"irs"


def test_exactly_one_of_sixteen_racing_writers_wins(objects):
    # SeaweedFS makes the losers of each race wait for seconds.
    for race in range(3 if "://" in objects.url else 30):
        with ThreadPoolExecutor(16) as pool:
            won = list(pool.map(objects.create, [f"race/{race}"] * 16, [bytes([n]) for n in range(16)]))
        assert sum(won) == 1
        assert objects.get(f"race/{race}") == bytes([won.index(True)])


def test_listings_are_sorted_and_stay_within_their_folder(objects):
    for key in ("a/2", "a/1", "a/sub/3", "ab/4"):
        objects.create(key, b"")
    assert objects.keys("a") == ["a/1", "a/2", "a/sub/3"]
    assert objects.keys("a", after="a/1") == ["a/2", "a/sub/3"]
    assert objects.folders("a") == ["sub"]
    assert objects.keys("none") == objects.folders("none") == []


def test_a_sweep_takes_one_folder_and_no_other(objects):
    for key in ("a/1", "a/sub/2", "ab/3"):
        objects.create(key, b"x")
    objects.sweep("a")
    objects.sweep("none")
    assert (objects.keys("a"), objects.keys("ab")) == ([], ["ab/3"])


def test_a_missing_object_is_an_error_to_read(objects):
    with pytest.raises(VeilmarkError, match="missing"):
        objects.read_many(["a/none"])


@pytest.mark.parametrize("key", ["../outside", "a/../../outside", "/outside", "a//b"])
def test_no_key_reaches_outside_the_store(objects, key):
    with pytest.raises(VeilmarkError, match="not a key"):
        objects.create(key, b"")


def test_a_sound_store_passes_the_probe_and_keeps_nothing_of_it(objects):
    probe(objects)
    assert objects.keys("private") == []


def test_a_store_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="cannot use the store"):
        probe(open_objects(str(tmp_path / "file")))
