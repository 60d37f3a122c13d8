"""docker-compose.yml as plain processes, started in the order that it gives."""

import shutil
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import yaml

from tests.deploy.files import entrypoint, services
from tests.deploy.host import Container
from tests.support.servers import Prometheus, eventually, free_ports


class Compose:
    def __init__(self, host):
        self.host, self.containers = host, {}

    def up(self):
        """All but Grafana, which is not run."""
        self.prometheus = self._prometheus()
        graph = {name: each.get("depends_on", {}) for name, each in services().items()}
        for name in TopologicalSorter(graph).static_order():
            if name not in ("grafana", "prometheus"):
                for needed, terms in graph[name].items():
                    self.wait_for(needed, terms["condition"])
                replicas = services()[name].get("deploy", {}).get("replicas", 1)
                names = [name, *(f"{name}-{number}" for number in range(2, replicas + 1))]
                self.containers[name] = [self._container(name, each).start() for each in names]
        return self

    def wait_for(self, name, condition):
        for container in self.containers[name]:
            if condition == "service_healthy":
                check = services()[name]["healthcheck"]["test"][1:]
                eventually(lambda: _is_healthy(container, check), ignoring=(httpx.TransportError,))  # noqa: B023
            elif condition == "service_completed_successfully":
                assert container.process.process.wait(300) == 0, container.log.read_text()[-3000:]

    def _container(self, name, replica):
        service = services()[name]
        # The images of Redis and Prometheus need nothing added; SeaweedFS's puts `weed` first.
        start = service["entrypoint"] or (entrypoint() if "build" in service else [])
        command = [*start, *service["command"]]
        if name == "seaweedfs":
            command = ["weed", *command, *_what_a_container_keeps_apart()]
        mounts = {each["target"]: self._source(each) for each in service.get("volumes", [])}
        return Container(self.host, replica, command, service.get("environment", {}), mounts)

    def _source(self, volume):
        if volume["type"] == "bind":
            return Path(volume["source"])
        folder = self.host.folder / "volumes" / volume["source"]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _prometheus(self):
        mounts = {each["target"]: self._source(each) for each in services()["prometheus"]["volumes"]}
        copy = shutil.copytree(mounts["/etc/prometheus"], self.host.folder / "etc") / "prometheus.yml"
        config = yaml.safe_load(self.host.addresses_in(copy.read_text(encoding="utf-8")))
        config["global"] |= {"scrape_interval": "4s", "scrape_timeout": "4s", "evaluation_interval": "1s"}
        copy.write_text(yaml.safe_dump(config))
        mounts["/etc/prometheus"] = copy.parent
        container = Container(self.host, "prometheus", services()["prometheus"]["command"], {}, mounts)
        return self.host.enter_context(Prometheus(container.folder, self.host.ports["prometheus"], *container.command))


def _is_healthy(container, check):
    if check[0] != "wget":
        return container.passes(check)
    # The image has wget, but this machine may not.
    assert container.exit_code() is None, container.log.read_text()[-3000:]
    return httpx.get(container.local(check[-1]), trust_env=False, timeout=30).is_success


def _what_a_container_keeps_apart():
    names = [
        "s3.port.grpc",
        *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")),
    ]
    ports = [f"-{name}={port}" for name, port in zip(names, free_ports(len(names)), strict=True)]
    return [*ports, "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
