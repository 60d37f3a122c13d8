"""The command line, as a user's shell would call it."""

import json
import subprocess
import sys
from dataclasses import dataclass

from tests.support.servers import Process

VEILMARK = [sys.executable, "-m", "veilmark"]


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def veilmark(*arguments, code=0, cwd=None):
    process = subprocess.run([*VEILMARK, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=False)
    assert "Traceback" not in process.stderr, process.stderr
    assert code is None or process.returncode == code, process.stderr
    return Finished(process.returncode, process.stdout, process.stderr)


class Worker(Process):
    def __init__(self, broker, log, *options, env=None):
        one_process = [] if "--concurrency" in options else ["--concurrency", 1]
        super().__init__([*VEILMARK, "worker", "--broker", broker, *one_process, *options], log, env)

    def start(self):
        self._starts = self.log.read_text().count("worker_ready") if self.log.exists() else 0
        return super().start()

    def is_ready(self):
        return self.log.read_text().count("worker_ready") > self._starts
