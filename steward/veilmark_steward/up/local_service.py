"""`veilmark up`: Redis, workers and a scheduler as children of one process, none of which outlives it."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import redis

from veilmark_scheduler.service.catalog import Catalog
from veilmark_scheduler.service.tokens import TRIGGER_TOKEN, Tokens, token_in
from veilmark_store.broker import connect
from veilmark_store.errors import BadInput, VeilmarkError
from veilmark_store.leases import Leases

_LOOPBACK = "127.0.0.1"
_VEILMARK = [sys.executable, "-m", "veilmark"]
_GRACE_SECONDS = 10
_NO_REDIS = (
    "redis-server is not on the PATH. Install it with `apt install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`. `veilmark run` needs no server at all"
)


def run_local_service(specs: Path, port: int, processes: int | None, store: str | None) -> None:
    given = token_in(os.environ, TRIGGER_TOKEN)
    token, password = given or secrets.token_urlsafe(24), secrets.token_hex(16)
    # What the scheduler would refuse is refused before anything starts.
    Tokens(os.environ | {TRIGGER_TOKEN: token})
    catalog = Catalog(specs, store)
    if (redis_server := shutil.which("redis-server")) is None:
        raise BadInput(_NO_REDIS)
    port, redis_port = _free_port(port), _free_port(0)
    url, broker = f"http://{_LOOPBACK}:{port}", f"redis://:{password}@{_LOOPBACK}:{redis_port}/0"
    # Secrets go by file and environment: every user of the machine can read a command line.
    settings = {"VEILMARK_BROKER": broker} | ({"VEILMARK_STORE": catalog.default_store} if store else {})
    with ChildProcesses() as children, connect(broker) as connection:
        children.start("Redis", [redis_server, _redis_config(children.folder, redis_port, password)], {})
        children.wait_for(lambda: bool(connection.ping()))
        children.start(
            "the worker", [*_VEILMARK, "worker", *([f"--concurrency={processes}"] if processes else [])], settings
        )
        scheduler = [*_VEILMARK, "scheduler", f"--specs={specs}", f"--port={port}"]
        children.start("the scheduler", scheduler, settings | {TRIGGER_TOKEN: token})
        children.wait_for(lambda: Leases(connection).live_workers() > 0 and _answers(url))
        print(f"Veilmark is up at {url}, with the specs in {specs.resolve()}. Ctrl-C stops it.")
        if not given:
            print(f"  Token:       export {TRIGGER_TOKEN}={token}")
        print(f"  Status page: {url}/ (any user name; the password is the token)")
        print(f"  Start a run: veilmark run NAME --period PERIOD --server {url}", flush=True)
        children.wait_for(lambda: False)


class _StopRequested(Exception):
    pass


class ChildProcesses(ExitStack):
    """Children that are stopped, youngest first, when one of them ends or this process is told to."""

    def __init__(self) -> None:
        super().__init__()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._told = threading.Event()
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda *_: self._told.set())
        self.enter_context(suppress(_StopRequested))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="veilmark-")))

    def start(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self._children[name] = self.enter_context(_child(command, environment))

    def wait_for(self, check: Callable[[], bool]) -> None:
        while not self._told.wait(0.1):
            for name, child in self._children.items():
                if child.poll() is not None:
                    error = VeilmarkError(f"{name} stopped with exit code {child.returncode}, so all was stopped")
                    error.exit_code = 2 if child.returncode == 2 else 1
                    raise error
            with suppress(redis.RedisError, httpx.TransportError):
                if check():
                    return
        raise _StopRequested


@contextmanager
def _child(command: list[str], environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    # In a group of its own, so that Ctrl-C reaches this process alone and Redis goes last.
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=os.environ | environment, start_new_session=True
    )
    # The shell waits for its input to close, which happens even if this process is killed, and ends the group.
    guard = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$0" 2>/dev/null', str(child.pid)]
    with child, subprocess.Popen(guard, stdin=subprocess.PIPE, start_new_session=True):
        try:
            yield child
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)


def _redis_config(folder: Path, port: int, password: str) -> str:
    """Write a config for Redis, and return its path. It saves nothing, since the store holds all that matters."""
    lines = [f"bind {_LOOPBACK}", f"port {port}", f"requirepass {password}", 'save ""', "loglevel warning"]
    path = folder / "redis.conf"
    path.write_text("\n".join([*lines, f'dir "{folder}"', ""]))
    return str(path)


def _free_port(wanted: int) -> int:
    try:
        with socket.create_server((_LOOPBACK, wanted)) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise VeilmarkError(f"cannot listen on port {wanted}: {cause}; choose another --port") from None


def _answers(url: str) -> bool:
    return httpx.get(f"{url}/healthz", trust_env=False).is_success
