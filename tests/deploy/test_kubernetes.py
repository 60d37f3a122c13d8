import copy
import re

import httpx
import kubernetes_validate
import pytest

from tests.deploy.files import CHECKOUT, entrypoint, manifests, of_kind, pods
from tests.deploy.host import PORTS, Container, Host
from tests.support.releases import write_spec
from tests.support.servers import eventually

VERSION = "1.34"


def test_every_manifest_fits_the_strict_schema_and_a_misspelt_key_does_not():
    for manifest in manifests():
        kubernetes_validate.validate(manifest, VERSION, strict=True)
    misspelt = copy.deepcopy(next(each for each in manifests() if each["kind"] == "Deployment"))
    misspelt["spec"]["template"]["spec"]["containers"][0]["securityContext"]["readOnlyRootFileSystem"] = True
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, VERSION, strict=True)


@pytest.mark.parametrize("name", ["redis", "scheduler", "worker"])
def test_a_pod_is_unprivileged_bounded_and_probed(name):
    pod = pods()[name]["spec"]
    (container,) = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["runAsUser"] > 0
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert "memory" in container["resources"]["limits"]
    assert "readinessProbe" in container
    volumes = {each["name"]: each for each in pod.get("volumes", [])}
    scratch = [each["mountPath"] for each in container.get("volumeMounts", []) if "emptyDir" in volumes[each["name"]]]
    assert scratch == ([] if name == "redis" else ["/tmp"])


def test_secrets_are_referred_to_and_the_manual_makes_each_of_them():
    manual = (CHECKOUT / "docs/how-to/deploy.md").read_text(encoding="utf-8")
    assert {"Secret", "ConfigMap"}.isdisjoint(each["kind"] for each in manifests())
    for pod in pods().values():
        for variable in pod["spec"]["containers"][0]["env"]:
            source = variable.get("valueFrom", {})
            if re.search("TOKEN|PASSWORD|AUTH", variable["name"]):
                assert list(source) == ["secretKeyRef"]
            for kind, reference in source.items():
                made = "secret generic" if kind == "secretKeyRef" else "configmap"
                wanted = rf"create {made} {reference['name']} .*--from-literal={reference['key']}="
                assert reference.get("optional") or re.search(wanted, manual)


def test_only_schedulers_and_workers_reach_redis_and_each_service_finds_its_pods():
    policy = of_kind("NetworkPolicy")["redis"]
    (rule,) = policy["ingress"]
    assert selected(policy["podSelector"]) == ["redis"]
    assert [selected(peer["podSelector"]) for peer in rule["from"]] == [["scheduler", "worker"]]
    assert [str(each["port"]) for each in rule["ports"]] == [PORTS["redis"]]
    for name, service in of_kind("Service").items():
        assert selected({"matchLabels": service["selector"]}) == [name]
        (port,), (opened,) = service["ports"], pods()[name]["spec"]["containers"][0]["ports"]
        assert port["targetPort"] == opened["name"]
        assert str(port["port"]) == str(opened["containerPort"]) == PORTS[name]


def test_the_pods_commands_pass_their_probes_and_follow_a_changed_config_map(tmp_path):
    given = {
        "redis/password": "0123abcd",
        "tokens/trigger": "a-token-for-this-test",
        "settings/store": str(tmp_path / "store"),
    }
    specs = tmp_path / "specs"
    project(specs, "prices")
    with Host(tmp_path) as host:
        redis, scheduler, worker = (container_of(host, name, given, specs) for name in ("redis", "scheduler", "worker"))
        redis.start()
        scheduler.start()
        eventually(lambda: redis.passes(probe("redis", "readiness")["exec"]["command"]))
        heartbeat = probe("worker", "readiness")["exec"]["command"]
        early = worker.execute(*heartbeat)
        assert (early.returncode, early.stderr) == (1, "")
        worker.start()
        eventually(lambda: worker.passes(heartbeat))

        token = {"Authorization": f"Bearer {given['tokens/trigger']}"}
        url = f"http://127.0.0.1:{host.ports['scheduler']}"
        http = host.enter_context(httpx.Client(base_url=url, headers=token, trust_env=False, timeout=30))
        paths = [probe("scheduler", kind)["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")]
        eventually(lambda: all(http.get(path).is_success for path in paths), ignoring=(httpx.TransportError,))
        assert http.get("/v1/releases/prices").is_success
        project(specs, "rents")
        eventually(lambda: http.get("/v1/releases/rents").is_success)


def selected(selector):
    def matches(labels):
        expressions = selector.get("matchExpressions", [])
        assert all(each["operator"] == "In" for each in expressions)
        return selector["matchLabels"].items() <= labels.items() and all(
            labels.get(each["key"]) in each["values"] for each in expressions
        )

    return sorted(name for name, pod in pods().items() if matches(pod["metadata"]["labels"]))


def probe(name, kind):
    return pods()[name]["spec"]["containers"][0][f"{kind}Probe"]


def container_of(host, name, given, specs):
    (container,), environment = pods()[name]["spec"]["containers"], {}

    def expanded(text):
        return re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text)

    for variable in container["env"]:
        if "value" in variable:
            environment[variable["name"]] = expanded(variable["value"])
        for reference in variable.get("valueFrom", {}).values():
            if not reference.get("optional"):
                environment[variable["name"]] = given["{name}/{key}".format_map(reference)]
    command = [*container.get("command", entrypoint()), *map(expanded, container["args"])]
    mounts = {each["mountPath"]: specs for each in container.get("volumeMounts", []) if each["name"] == "specs"}
    return Container(host, name, command, environment, mounts)


def project(folder, release):
    """As the kubelet writes a ConfigMap: a new hidden folder, and one link that is swapped."""
    version = folder / f"..{release}"
    version.mkdir(parents=True)
    write_spec(version, name=release).rename(version / "release.toml")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")
    if not (folder / "release.toml").is_symlink():
        (folder / "release.toml").symlink_to("..data/release.toml")
