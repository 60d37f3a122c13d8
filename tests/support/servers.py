"""Real servers on free loopback ports."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from urllib.parse import quote

import httpx
import redis

from tests.support.programs import program


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def eventually(check, seconds=120, ignoring=(), every=0.05):
    """The first true result of `check`. The limit guards against a hang, and is no test of speed."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if result := check():
                return result
        time.sleep(every)
    raise TimeoutError(f"{check} did not come true in {seconds} s")


class Process:
    """A program in a process group of its own, so that its children end with it."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = [str(part) for part in command], log, env or {}
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env=os.environ | self.env,
                start_new_session=True,
            )
        try:
            eventually(self._started, ignoring=(httpx.TransportError, redis.RedisError))
        except BaseException:
            self.kill()
            raise
        return self

    def is_ready(self):
        return True

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _started(self):
        if self.is_ready():
            return True
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        return False


class Redis(Process):
    def __init__(self, folder):
        (port,) = free_ports(1)
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        super().__init__([program("redis-server"), *options], folder / "redis.log")

    def is_ready(self):
        return self.client.ping()


class TlsRedis(Process):
    """A Redis that wants `PASSWORD`, with a self-signed certificate for `localhost` in the file `certificate`."""

    PASSWORD = "p@ss;word/1"

    def __init__(self, folder):
        (self.port,) = free_ports(1)
        self.certificate, key = folder / "redis.crt", folder / "redis.key"
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-days", "1"]
        files = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", self.certificate]
        subprocess.run([program("openssl"), "req", "-x509", *subject, *files], check=True, capture_output=True)
        self.client = redis.Redis.from_url(self.url(query=f"ssl_ca_certs={self.certificate}"), decode_responses=True)
        tls = ["--tls-cert-file", self.certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
        options = ["--bind", "127.0.0.1", "--port", 0, "--tls-port", self.port, "--requirepass", self.PASSWORD]
        super().__init__([program("redis-server"), *options, *tls, "--save", "", "--dir", folder], folder / "redis.log")

    def url(self, host="localhost", query=""):
        return f"rediss://:{quote(self.PASSWORD, safe='')}@{host}:{self.port}/0?{query}"

    def is_ready(self):
        return self.client.ping()


class Seaweed(Process):
    """An S3 server with one bucket. `environment` points a client at it, with dummy keys."""

    BUCKET = "veilmark"

    def __init__(self, folder):
        names = [f"{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            # No election. 4.18 holds S3 writes for 15 s after it has a leader, and no flag shortens that.
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 0,
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
        }
        command = [program("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        super().__init__(command, folder / "weed.log", self.environment)
        self._filer = f"http://127.0.0.1:{ports['filer.port']}"

    def is_ready(self):
        with httpx.Client(trust_env=False, timeout=30) as client:
            client.get(self.endpoint)
            return client.post(f"{self._filer}/buckets/{self.BUCKET}/ready", files={"file": b"ready" * 1000}).is_success


class Prometheus(Process):
    """`options` name its configuration, and make it listen on `port`."""

    def __init__(self, folder, port, *options):
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
        super().__init__([program("prometheus"), *options], folder / "prometheus.log")

    def is_ready(self):
        return self.http.get("/-/ready").is_success

    def api(self, path, **params):
        reply = self.http.get(f"/api/v1/{path}", params=params)
        assert reply.is_success, (params, reply.text)
        return reply.json()["data"]

    def query(self, expression, **params):
        """Each series as (labels, value)."""
        found = self.api("query", query=expression, **params)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]
