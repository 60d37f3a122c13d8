"""Which tests `make quick` leaves out. New tests get the mark `slow` by these rules, with no list to keep."""

import pytest
from hypothesis import is_hypothesis_test

FOLDERS = {"system", "survival", "deploy"}  # these start processes
EXCEPT_FILES = {"test_docs.py", "test_privacy_page.py", "test_kept_stores.py"}  # which mark their own slow tests
FIXTURES = {"redis_server", "seaweed", "bucket", "browser", "served_http"}
SECONDS = 1  # any other test is slow if it took longer than this when it last ran in this checkout
_CACHE_KEY = "veilmark/slow"


def is_slow_by_kind(item):
    """Whether the test needs a server or a browser, or repeats itself on many draws or examples."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    imported_from = {getattr(each, "__module__", None) for each in vars(item.module).values()}
    return (
        (not FOLDERS.isdisjoint(item.nodeid.split("/")) and item.path.name not in EXCEPT_FILES)
        or not FIXTURES.isdisjoint(item.fixturenames)
        or any(isinstance(each, str) and each == "s3" for each in parameters.values())
        or is_hypothesis_test(item.function)
        or "tests.support.laws" in imported_from
        or "audit" in item.path.name
    )


class SlowTests:
    def __init__(self, config):
        self._cache = getattr(config, "cache", None)
        self._timed_slow = set(self._cache.get(_CACHE_KEY, []) if self._cache else [])

    @pytest.hookimpl(tryfirst=True)  # before -m chooses
    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.nodeid in self._timed_slow or is_slow_by_kind(item):
                item.add_marker(pytest.mark.slow)

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            is_slow = report.passed and report.duration > SECONDS  # a test that failed must be seen again
            (self._timed_slow.add if is_slow else self._timed_slow.discard)(report.nodeid)

    def pytest_sessionfinish(self, session):
        if self._cache and not hasattr(session.config, "workerinput"):
            self._cache.set(_CACHE_KEY, sorted(self._timed_slow))
