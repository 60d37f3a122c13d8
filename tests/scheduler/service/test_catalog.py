import shutil

import pytest

from tests.support.releases import write_spec
from veilmark_scheduler.service.catalog import Catalog
from veilmark_scheduler.service.tokens import READ_TIER, READ_TOKEN, TRIGGER_TOKEN, Caller, Tokens
from veilmark_store.errors import BadInput


def refreshed(catalog):
    catalog.refresh()
    return catalog


def test_added_changed_broken_and_removed_specs_are_noticed(tmp_path):
    catalog = refreshed(Catalog(tmp_path, None))
    write_spec(tmp_path, name="other")
    spec = write_spec(tmp_path)
    assert refreshed(catalog).find("prices").release.epsilon == (1,)
    write_spec(tmp_path, epsilon=20)
    assert refreshed(catalog).find("prices").release.epsilon == (20,)
    write_spec(tmp_path, epsilon=-1)
    assert list(refreshed(catalog).held) == ["other"]
    assert "epsilon" in catalog.problems["prices.toml"]
    spec.unlink()
    assert refreshed(catalog).problems == {}


def test_a_stray_copy_of_a_spec_stops_its_release(tmp_path):
    shutil.copy(write_spec(tmp_path), tmp_path / "prices copy.toml")
    catalog = refreshed(Catalog(tmp_path, None))
    assert (catalog.held, len(catalog.problems)) == ({}, 2)


def test_each_release_uses_the_store_that_a_command_would(tmp_path):
    write_spec(tmp_path)
    write_spec(tmp_path, {"name": "jobs", "store": "vault"}, name="pinned")
    stores = {name: held.store for name, held in refreshed(Catalog(tmp_path, None)).held.items()}
    assert stores == {"prices": str(tmp_path / "veilmark-store"), "pinned": str(tmp_path / "vault")}
    assert list(refreshed(Catalog(tmp_path, str(tmp_path / "given"))).problems) == ["pinned.toml"]


def test_one_dataset_is_not_given_two_stores(tmp_path):
    write_spec(tmp_path)
    write_spec(tmp_path, {"store": "vault"}, name="pinned")
    assert "second budget" in refreshed(Catalog(tmp_path, None)).problems["prices.toml"]


@pytest.mark.parametrize(
    "environment",
    [
        {TRIGGER_TOKEN: " ", READ_TOKEN: ""},
        {TRIGGER_TOKEN: "same", READ_TOKEN: "same"},
        {TRIGGER_TOKEN: "é"},
        {TRIGGER_TOKEN: "one", READ_TIER: "1"},
        {READ_TOKEN: "one", READ_TIER: "public"},
    ],
)
def test_tokens_that_would_not_do_what_they_seem_to_are_refused(environment):
    with pytest.raises(BadInput):
        Tokens(environment)


def test_a_token_from_a_file_loses_its_line_end_and_one_that_is_not_set_admits_nobody():
    tokens = Tokens({TRIGGER_TOKEN: "secret\n", READ_TOKEN: ""})
    assert (tokens.caller("secret"), tokens.caller("")) == (Caller(may_trigger=True), None)
