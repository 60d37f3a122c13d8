"""A scheduler as a process, and a webhook to listen to it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import VEILMARK
from tests.support.servers import Process, eventually, free_ports

TRIGGER_TOKEN, READ_TOKEN = "token-that-may-start-runs", "token-that-may-only-read"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def events(process, event=None, **fields):
    """The lines of a scheduler's or worker's log that have those values. Every whole line must be JSON."""
    wanted = fields | ({"event": event} if event else {})
    lines = map(json.loads, process.log.read_text().split("\n")[:-1])
    return [line for line in lines if wanted.items() <= line.items()]


class Calls:
    """Shorthands for whatever has an `http` client that holds the trigger token."""

    def trigger(self, name, period, **query):
        return self.http.put(f"/v1/releases/{name}/runs/{period}", params=query)

    def run(self, name, period, **query):
        return self.http.get(f"/v1/releases/{name}/runs/{period}", params=query).json()

    def wait_for(self, name, period, *states, **query):
        """The run, once it is in one of those states. Any other end fails at once."""

        def reached():
            run = self.run(name, period, **query)
            assert run.get("status") in states or run.get("status") not in ("published", "failed", "cancelled"), run
            return run if run.get("status") in states else None

        return eventually(reached, ignoring=(httpx.TransportError,))

    def metric(self, name, **labels):
        """The value of the series with those labels, or None."""
        samples = (each for family in text_string_to_metric_families(self.metrics()) for each in family.samples)
        return next(
            (each.value for each in samples if each.name == name and labels.items() <= each.labels.items()), None
        )

    def metrics(self):
        return self.http.get("/metrics").raise_for_status().text


class Scheduler(Process, Calls):
    """It keeps its port when it is killed and started again."""

    def __init__(self, broker, specs, log, *options, env=None):
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, headers=bearer(TRIGGER_TOKEN), trust_env=False, timeout=60)
        tokens = {"VEILMARK_TRIGGER_TOKEN": TRIGGER_TOKEN, "VEILMARK_READ_TOKEN": READ_TOKEN}
        command = [*VEILMARK, "scheduler", "--broker", broker, "--specs", specs, "--port", self.port, *options]
        super().__init__(command, log, tokens | (env or {}))

    def is_ready(self):
        return self.http.get("/healthz").is_success


class Webhook:
    """Keeps the bodies that it accepted. It answers 500 to the next `refusals` calls."""

    SECRET = "hook-secret-7c1e"

    def __init__(self):
        self.received, self.refusals = [], 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                refused = hook.refusals > 0
                hook.refusals -= refused
                if not refused:
                    hook.received.append(body)
                self.send_response(500 if refused else 204)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/{self.SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def statuses(self, release):
        return [body["status"] for body in self.received if body["release"] == release]
