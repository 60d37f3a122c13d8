"""Which tests `make quick` leaves out. New tests get the mark `slow` by these rules, with no list to keep."""

import pytest
from hypothesis import is_hypothesis_test

PROCESS_FOLDERS = {"system", "survival", "deploy"}
ALWAYS_QUICK_FILES = {"test_docs.py", "test_privacy_page.py", "test_kept_stores.py"}  # they mark their own slow tests
SERVER_FIXTURES = {"redis_server", "seaweed", "bucket", "browser", "served_http"}
SECONDS = 0.3  # any other test is slow if it took longer than this when it last ran in this checkout
SLOW_UNTIL_TIMED = {"engine", "steward", "client"}  # the folders with the most arithmetic
_CACHE_KEY = "veilmark/was-slow"


def is_slow_by_kind(item):
    """Whether the test needs processes, a server or a browser, or repeats itself on many draws or examples."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    imported_from = {getattr(each, "__module__", None) for each in vars(item.module).values()}
    return (
        not PROCESS_FOLDERS.isdisjoint(item.nodeid.split("/"))
        or not SERVER_FIXTURES.isdisjoint(item.fixturenames)
        or any(isinstance(each, str) and each == "s3" for each in parameters.values())
        or is_hypothesis_test(item.function)
        or "tests.support.laws" in imported_from
        or "audit" in item.path.name
    )


class SlowTests:
    def __init__(self, config):
        self._cache = getattr(config, "cache", None)
        self._was_slow = self._cache.get(_CACHE_KEY, {}) if self._cache else {}

    @pytest.hookimpl(tryfirst=True)  # before -m chooses
    def pytest_collection_modifyitems(self, items):
        for item in items:
            was_slow = self._was_slow.get(item.nodeid, not SLOW_UNTIL_TIMED.isdisjoint(item.nodeid.split("/")))
            if item.path.name not in ALWAYS_QUICK_FILES and (was_slow or is_slow_by_kind(item)):
                item.add_marker(pytest.mark.slow)

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            # A test that failed stays among the quick ones, so that it is seen again.
            self._was_slow[report.nodeid] = report.passed and report.duration > SECONDS

    def pytest_sessionfinish(self, session):
        if self._cache and not hasattr(session.config, "workerinput"):
            self._cache.set(_CACHE_KEY, self._was_slow)
