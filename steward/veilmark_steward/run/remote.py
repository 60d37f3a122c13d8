"""`veilmark run --server`: ask a scheduler for a run, and wait for its end."""

import os
import time
from pathlib import Path
from typing import Any

import httpx

from veilmark_scheduler.presence import settings_digest
from veilmark_scheduler.pricing import Quote
from veilmark_scheduler.service.tokens import TRIGGER_TOKEN, token_in
from veilmark_steward.terminal import notice
from veilmark_store.errors import BadInput, Conflict, NotReady, Unavailable, VeilmarkError
from veilmark_store.periods import periods_in
from veilmark_store.runs.identity import RunId, check_names
from veilmark_store.spec import load_spec

_FIRST_PATIENCE = 30  # seconds, with a server that has never answered and may be mistyped
_PATIENCE = 900


def quote_on_server(url: str, spec: Path, periods: str, revision: int) -> Quote:
    labels = periods_in(periods)  # checked here, as the text becomes part of a path
    server, name, _ = _release_on(url, spec)
    reply = server.call("GET", f"/v1/releases/{name}/cost/{labels[0]}..{labels[-1]}", params={"revision": revision})
    return Quote.model_validate(reply.json())


def _release_on(url: str, spec: Path) -> tuple["Server", str, dict[str, Any]]:
    """The scheduler, the release's name, and what the scheduler holds under that name."""
    release = load_spec(spec) if spec.suffix == ".toml" or len(spec.parts) > 1 or spec.is_file() else None
    name = release.name if release else str(spec)
    check_names(name)
    server = Server(url)
    held = server.call("GET", f"/v1/releases/{name}").json()
    if release and held.get("settings") != settings_digest(release):
        raise Conflict(
            f"the scheduler holds {name} with other settings than {spec}; give it this spec, "
            f"or run the one it holds with `veilmark run {name} --server URL`"
        )
    return server, name, held


def run_on_server(
    url: str,
    spec: Path,
    period: str | None,
    revision: int,
    reason: str | None,
    wait: float | None,
    *,
    warn: bool = True,
) -> dict[str, Any]:
    """The same summary as of a local run. A run that failed is raised, with its own exit code."""
    server, name, held = _release_on(url, spec)
    if (period := held.get("default_period") if period is None else period) is None:
        raise BadInput(f"{name} has a time column, so it needs a period, such as --period 2026-11")
    run = RunId(name, period, revision)
    path = f"/v1/releases/{name}/runs/{period}"
    first = server.call("PUT", path, params={"revision": revision}, json={"reason": reason})
    if warn and (warning := first.json().get("warning")):
        notice(f"WARNING: {warning}")
    ended = _follow(server, path, run, first.json(), wait)
    files = f"{server.url}{path}/files"
    return {
        **{key: ended[key] for key in ("status", "release", "period", "revision", "guarantee", "epsilon", "tiers")},
        "statistics": ended["statistics"],
        "repeated": first.json()["status"] in ("published", "withdrawn") and first.status_code == 200,
        "location": f"{server.url}{path}?revision={revision}",
        "reports": [f"{files}/{file}?revision={revision}" for file in ended["files"] if file.endswith("/report.html")],
        "budget": server.call("GET", f"/v1/datasets/{ended['dataset']}/budget").json(),
    }


def _follow(server: "Server", path: str, run: RunId, status: dict[str, Any], wait: float | None) -> dict[str, Any]:
    began, told = time.monotonic(), None
    while (state := status["status"]) not in ("published", "withdrawn"):
        waited = time.monotonic() - began
        if state == "failed":
            failure = VeilmarkError(f"{run} failed: {status['cause'].removesuffix('.')}. {status['next_step']}")
            failure.exit_code = status["exit_code"]
            raise failure
        if state == "cancelled":
            raise Conflict(
                f"{run} was cancelled; pay for a new answer with --revision {run.revision + 1} --reason TEXT"
            )
        if state in ("waiting", "overdue") and wait is not None and waited >= wait:
            raise NotReady("server", f"{status['cause']}. The scheduler goes on waiting")
        if (line := ": ".join(filter(None, (f"{run} is {state}", status["cause"])))) != told:
            notice(told := line)
        time.sleep(min(5, 0.2 + waited / 20))
        status = server.call("GET", path, params={"revision": run.revision}).json()
    return status


class Server:
    def __init__(self, url: str) -> None:
        if (token := token_in(os.environ, TRIGGER_TOKEN)) is None:
            raise BadInput(f"--server needs the scheduler's token in {TRIGGER_TOKEN}")
        self.url = _checked(url)
        self._client = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=30)
        self._patience = _FIRST_PATIENCE

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Tries again while the scheduler or its store is away. Every route may be called twice."""
        began, told = time.monotonic(), False
        while True:
            try:
                reply = self._client.request(method, path, **options)
                if reply.status_code not in (429, 502, 503, 504):
                    self._patience = _PATIENCE
                    return self._accepted(reply)
                cause = _detail(reply)
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
            if time.monotonic() - began >= self._patience:
                raise Unavailable(f"the scheduler at {self.url} does not answer: {cause}; running this again is safe")
            if not told:
                notice(f"The scheduler at {self.url} does not answer ({cause}). Trying for {self._patience} s.")
                told = True
            time.sleep(1)

    def _accepted(self, reply: httpx.Response) -> httpx.Response:
        if not reply.headers.get("content-type", "").startswith("application/json"):
            raise BadInput(f"{self.url} is not a Veilmark scheduler: it answered {reply.status_code}, without JSON")
        if reply.status_code in (401, 403):
            raise BadInput(f"the scheduler refused the token in {TRIGGER_TOKEN}: {_detail(reply)}")
        if not reply.is_success:
            error = Conflict if reply.status_code == 409 else BadInput if reply.is_client_error else VeilmarkError
            raise error(_detail(reply))
        return reply


def _checked(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise BadInput("--server must be a URL such as http://localhost:8080, with no password or query")
    return url.rstrip("/")


def _detail(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"it answered {reply.status_code}"
