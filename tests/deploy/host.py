"""Containers' commands as plain processes: hosts become loopback ports, and mounts become folders."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.programs import program
from tests.support.servers import Process, free_ports

PORTS = {"seaweedfs": "8333", "redis": "6379", "scheduler": "8080", "prometheus": "9090"}


class Host(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ports = dict(zip(PORTS, map(str, free_ports(len(PORTS))), strict=True))

    def addresses_in(self, text):
        """The text, with each service's address on loopback. Any other address is a mistake."""
        for name, port in PORTS.items():
            text = re.sub(rf"\b{name}:{port}\b", f"127.0.0.1:{self.ports[name]}", text)
        for address in re.findall(r"(?:http|redis)://(?:[^@/]*@)?([\w.:-]+)", text):
            assert address.removeprefix("127.0.0.1:") in self.ports.values(), f"nothing listens at {address}"
        return text


class Container:
    """It has a /tmp and a home of its own, and sees no folder of another unless both mount it."""

    def __init__(self, host, name, command, environment, mounts):
        self.host, self.name, self.mounts = host, name, mounts
        self.folder = host.folder / name
        self.folder.mkdir()
        self.log = self.folder / "container.log"
        if name in PORTS:
            assert {"0.0.0.0", PORTS[name]} <= set(re.split("[ =:]", " ".join(command))), f"{name} is out of reach"
        self.command = [self.local(part) for part in command]
        folders = [Path(sys.executable).parent, *(Path(program(each)).parent for each in ("redis-server", "weed"))]
        self.environment = {key: self.local(value) for key, value in environment.items()} | {
            "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "no_proxy": "127.0.0.1",
        }

    def local(self, text):
        if self.name in PORTS:
            text = re.sub(rf"\b{PORTS[self.name]}\b", self.host.ports[self.name], text)
        text = self.host.addresses_in(text.replace("0.0.0.0", "127.0.0.1"))
        for target, source in self.mounts.items():
            if found := re.fullmatch(rf"(-[\w.-]+=)?{re.escape(target)}(/.*)?", text):
                return f"{found[1] or ''}{source}{found[2] or ''}"
        return text

    def start(self):
        self.process = self.host.enter_context(Process(self.command, self.log, self.environment))
        return self

    def exit_code(self):
        return self.process.process.poll()

    def execute(self, *command):
        environment = os.environ | self.environment
        options = {"cwd": self.folder, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([self.local(part) for part in command], check=False, **options)

    def passes(self, command):
        assert self.exit_code() is None, self.log.read_text()[-3000:]
        return self.execute(*command).returncode == 0
