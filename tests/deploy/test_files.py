import re
import sys
import tomllib
from pathlib import Path

from tests.deploy.files import (
    CHECKOUT,
    DEPLOY,
    alerts,
    dashboard,
    instructions,
    output_of,
    pods,
    read_yaml,
    services,
)
from tests.deploy.host import PORTS
from tests.support.programs import program

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))


def test_the_dockerfile_passes_hadolint_and_ends_as_the_pods_user():
    output_of(Path(sys.executable).with_name("hadolint"), "--failure-threshold", "style", "deploy/Dockerfile")
    user = pods()["worker"]["spec"]["securityContext"]
    assert instructions("USER")[-1] == "{runAsUser}:{runAsGroup}".format_map(user)


def test_the_build_gets_what_the_wheel_needs_and_nothing_else():
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", PROJECT["project"]["readme"], *packages}
    patterns = re.findall(r"(?m)^[^#\n].*", (CHECKOUT / ".dockerignore").read_text(encoding="utf-8"))
    assert patterns[0] == "*"
    assert {each[1:] for each in patterns if each[0] == "!"} == needed
    copied = {source for each in instructions("COPY") if "--from" not in each for source in each.split()[:-1]}
    assert copied == {path.partition("/")[0] for path in needed}


def test_every_image_is_pinned_and_ours_to_this_version():
    in_pods = {name: pod["spec"]["containers"][0]["image"] for name, pod in pods().items()}
    pulled = [each["image"] for each in services().values() if "build" not in each]
    for image in [*pulled, *in_pods.values(), instructions("FROM")[0]]:
        assert re.search(r":v?\d+\.\d+", image), image
    assert in_pods["worker"] == in_pods["scheduler"] == f"veilmark:{PROJECT['project']['version']}"
    assert in_pods["redis"] == services()["redis"]["image"]


def test_compose_publishes_on_loopback_alone_and_mounts_files_that_exist():
    ports = {name: each["ports"] for name, each in services().items() if "ports" in each}
    assert sorted(ports) == ["grafana", "prometheus", "scheduler"]
    assert {port["host_ip"] for each in ports.values() for port in each} == {"127.0.0.1"}
    for volume in (volume for each in services().values() for volume in each.get("volumes", [])):
        assert volume["type"] == "volume" or (volume["read_only"] and Path(volume["source"]).exists())
    assert "-master.telemetry=false" in services()["seaweedfs"]["command"]


def test_promtool_accepts_the_configuration_and_the_rules():
    output_of(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of(program("promtool"), "check", "rules", DEPLOY / "prometheus/alerts.yml")


def test_every_alert_is_shown_both_firing_and_quiet():
    output_of(program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    cases = [case for each in read_yaml("prometheus/alerts_test.yml")["tests"] for case in each["alert_rule_test"]]
    shown = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert shown == {(name, firing) for name in alerts() for firing in (True, False)}


def test_every_alert_links_to_its_own_heading_in_the_runbook():
    headings = re.findall(r"(?m)^### (.*)$", (CHECKOUT / "docs/how-to/runbook.md").read_text(encoding="utf-8"))
    links = {name: rule["annotations"]["runbook_url"] for name, rule in alerts().items()}
    assert links == {heading: f"docs/how-to/runbook.md#{heading.lower()}" for heading in headings}


def test_grafana_is_given_the_dashboard_and_the_prometheus_beside_it():
    grafana = services()["grafana"]
    mounted = {Path(each["source"]).name: Path(each["target"]) for each in grafana["volumes"]}
    (provider,) = read_yaml("grafana/dashboards.yml")["providers"]
    (source,) = read_yaml("grafana/datasources.yml")["datasources"]
    assert mounted["veilmark.json"].parent == Path(provider["options"]["path"])
    assert mounted["veilmark.json"] == Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    for kind in ("dashboards", "datasources"):
        assert mounted[f"{kind}.yml"].parent == Path("/etc/grafana/provisioning", kind)
    assert source["url"] == f"http://prometheus:{PORTS['prometheus']}"


def test_the_dashboards_panels_have_their_own_ids_and_places():
    panels = dashboard()["panels"]
    places = [panel["gridPos"] for panel in panels]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23
    assert len({panel["id"] for panel in panels}) == len(panels)
