"""The deployment's files, as their own tools read them."""

import json
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import yaml

from tests.support.programs import program

CHECKOUT = Path(__file__).resolve().parents[2]
DEPLOY = CHECKOUT / "deploy"


def output_of(*command):
    finished = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def read_yaml(path):
    return yaml.safe_load((DEPLOY / path).read_text(encoding="utf-8"))


@cache
def services():
    options = ["--file", "docker-compose.yml", "--env-file", os.devnull]
    return json.loads(output_of(program("docker-compose"), *options, "config", "--format", "json"))["services"]


@cache
def manifests():
    return list(yaml.safe_load_all(output_of(program("kustomize"), "build", "deploy/kubernetes")))


def of_kind(kind):
    return {each["metadata"]["name"]: each["spec"] for each in manifests() if each["kind"] == kind}


def pods():
    return {name: deployment["template"] for name, deployment in of_kind("Deployment").items()}


def instructions(word):
    """The arguments of each of the Dockerfile's instructions of that kind."""
    return re.findall(rf"(?m)^{word} (.*)$", (DEPLOY / "Dockerfile").read_text(encoding="utf-8"))


def entrypoint():
    return json.loads(instructions("ENTRYPOINT")[-1])


def alerts():
    return {rule["alert"]: rule for group in read_yaml("prometheus/alerts.yml")["groups"] for rule in group["rules"]}


def dashboard():
    return json.loads((DEPLOY / "grafana/veilmark.json").read_text(encoding="utf-8"))
