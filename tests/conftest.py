import os
import secrets
import signal

import pytest
from hypothesis import settings

from tests.support.releases import sales, write_months
from tests.support.servers import Redis, Seaweed
from tests.support.slow import SlowTests

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own store, broker and cloud keys must never be touched by a test.
for name in [name for name in os.environ if name.startswith(("VEILMARK_", "AWS_", "AZURE_", "GOOGLE_"))]:
    del os.environ[name]

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.pluginmanager.register(SlowTests(config))


@pytest.fixture
def folder(tmp_path):
    """A folder whose `sales/` holds three monthly partitions."""
    write_months(tmp_path / "sales", sales())
    return tmp_path


@pytest.fixture
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("weed")) as server:
        yield server


@pytest.fixture
def bucket(seaweed, monkeypatch):
    """The URL of an empty prefix in a bucket on loopback."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://{seaweed.BUCKET}/{secrets.token_hex(6)}"


@pytest.fixture(params=["disk", "s3"])
def any_store(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "store")
