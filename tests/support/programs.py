"""The servers and tools that the tests need. Run as a module, it installs those that are missing."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".servers"


@dataclass(frozen=True)
class Packages:
    conda: str | None
    apt: str | None
    brew: str


PROGRAMS = {
    "redis-server": Packages("redis-server", "redis-server", "redis"),
    # Builds before 4.18 let two writers create one key.
    "weed": Packages("seaweedfs>=4.18", None, "seaweedfs"),
    # conda-forge's Prometheus comes without promtool.
    "promtool": Packages(None, "prometheus", "prometheus"),
    "prometheus": Packages("prometheus", "prometheus", "prometheus"),
    "chromium": Packages(None, "chromium", "chromium"),
    # These two only read deploy/ and docker-compose.yml. No test needs a Docker engine or a cluster.
    "docker-compose": Packages("docker-compose", None, "docker-compose"),
    "kustomize": Packages("kustomize", None, "kustomize"),
}


def find(name):
    return shutil.which(name, path=f"{FOLDER / name / 'bin'}{os.pathsep}{os.environ['PATH']}")


def program(name):
    """The program's path. A test that needs a missing one fails; it never skips."""
    if path := find(name):
        return path
    raise RuntimeError(how_to_get(name))


def how_to_get(name):
    packages = PROGRAMS[name]
    ways = [
        packages.conda and f"install micromamba or conda and run `make servers` (conda-forge has {packages.conda})",
        packages.apt and f"run `sudo apt-get install {packages.apt}`",
        f"run `brew install {packages.brew}`",
    ]
    return f"The tests need {name} on the PATH. To get it, {', or '.join(filter(None, ways))}."


def _ways_to_install(name):
    packages = PROGRAMS[name]
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda and packages.conda:
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", FOLDER / name]
        yield [[conda, "create", *options, packages.conda]]
    if packages.apt and shutil.which("apt-get"):
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        yield [[*apt, "update"], [*apt, "install", "--yes", "--no-install-recommends", packages.apt]]
    if shutil.which("brew"):
        yield [["brew", "install", packages.brew]]


def install(name):
    for commands in _ways_to_install(name):
        print(f"Installing {name}", flush=True)
        for command in commands:
            if shutil.which(command[0]):
                subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
        if find(name):
            return True
    return False


if __name__ == "__main__":
    missing = [name for name in PROGRAMS if not (find(name) or install(name))]
    sys.exit("\n".join(map(how_to_get, missing)) or None)
