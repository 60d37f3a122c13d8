"""A real S3 server behind a proxy that loses the condition of each write, as some servers do themselves."""

from datetime import timedelta
from urllib.parse import unquote

import obstore

from tests.support.commands import veilmark
from tests.support.relay import Relay
from tests.support.releases import write_spec
from tests.support.service import Scheduler
from veilmark_store.objects import open_objects
from veilmark_store.objects.connection import connect


class Unconditional(Relay):
    def __init__(self, seaweed):
        super().__init__(seaweed)
        self._bucket = connect(f"s3://{seaweed.BUCKET}")

    def passes(self, request, answered):
        if "If-None-Match" in request.headers:
            # The signature covers that header, so the write is signed again with the test's own dummy keys.
            url = obstore.sign(self._bucket, "PUT", unquote(request.path).split("/", 2)[2], timedelta(minutes=5))
            request.path, request.headers = url.partition(self.upstream)[2], {}
        return True


def test_a_store_that_ignores_create_if_absent_is_refused_at_the_start(
    folder, seaweed, bucket, redis_server, monkeypatch
):
    spec, refusal = write_spec(folder, schedule="* * * * *"), f"the store {bucket} ignores create-if-absent"
    with Unconditional(seaweed) as relay:
        monkeypatch.setenv("AWS_ENDPOINT", relay.environment["AWS_ENDPOINT"])
        assert refusal in veilmark("run", spec, "--period", "2025-01", "--store", bucket, code=2).err

        scheduler = Scheduler(redis_server.url, folder, folder / "scheduler.log", "--store", bucket)
        scheduler.is_ready = lambda: True
        with scheduler:
            assert scheduler.process.wait(120) == 2
        assert refusal in scheduler.log.read_text()

        objects = open_objects(bucket)
        assert [key for top in ("ledger", "runs", "releases", "private") for key in objects.keys(top)] == []
        assert [objects.create("twice", data) for data in (b"first", b"second")] == [True, True]
        assert objects.read("twice") == b"second"
