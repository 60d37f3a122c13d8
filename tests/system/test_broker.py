"""Celery connects to the broker that was given, and only if it is who it claims to be."""

import pytest
from kombu.exceptions import OperationalError

import veilmark as api
from tests.support.commands import Worker
from tests.support.releases import HOMES, write_spec
from tests.support.servers import TlsRedis
from veilmark_store.leases import QUEUE
from veilmark_worker.executors.celery_app import PERFORM, celery_app


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    with TlsRedis(tmp_path_factory.mktemp("tls")) as server:
        yield server


def logins(server):
    stats = server.client.info("commandstats")
    return sum(stats.get(f"cmdstat_{command}", {}).get("calls", 0) for command in ("auth", "hello"))


@pytest.mark.parametrize(("host", "trusted"), [("localhost", False), ("127.0.0.1", True)])
@pytest.mark.parametrize("purpose", ["read", "write"])
def test_a_server_with_an_untrusted_certificate_or_another_name_never_gets_the_password(tls, host, trusted, purpose):
    before = logins(tls)
    app = celery_app(tls.url(host, f"ssl_ca_certs={tls.certificate}" if trusted else ""))
    connection = getattr(app, f"connection_for_{purpose}")()
    with connection, pytest.raises(OperationalError, match="certificate verify failed"):
        connection.ensure_connection(max_retries=0)
    assert logins(tls) == before


def test_the_check_can_be_turned_off_in_the_url(tls):
    before = logins(tls)
    with celery_app(tls.url(query="ssl_cert_reqs=none")).connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
    assert logins(tls) > before


def test_a_run_goes_through_the_given_tls_broker_whatever_another_celery_left_in_the_environment(
    tls, redis_server, folder, monkeypatch
):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", redis_server.url)
    for name in ("CELERY_CONFIG_MODULE", "CELERY_LOADER", "DJANGO_SETTINGS_MODULE"):
        monkeypatch.setenv(name, "another_application.settings")
    before = redis_server.client.info("stats")["total_connections_received"]
    broker = tls.url(query=f"ssl_ca_certs={tls.certificate}")
    with Worker(broker, folder / "worker.log"):
        assert api.run(write_spec(folder, statistic=[HOMES]), period="2025-01", broker=broker).status == "published"
    assert redis_server.client.info("stats")["total_connections_received"] == before


def test_the_queue_is_in_the_database_that_the_leases_use(redis_server):
    with celery_app(redis_server.url.removesuffix("/0") + "?db=3") as app:
        app.send_task(PERFORM)
    assert list(redis_server.client.info("keyspace")) == ["db3"]
    redis_server.client.select(3)
    assert redis_server.client.llen(QUEUE) == 1
