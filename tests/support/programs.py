"""The servers and tools that the tests need. Run as a module, it installs those that are missing.

They go into `.servers/` without root: from conda-forge, or unpacked from a Debian package. The system's package
manager is the last resort.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".servers"


@dataclass(frozen=True)
class Packages:
    conda: str | None
    apt: str | None
    brew: str
    unpacked: tuple[str, ...] = ()  # Debian packages that may hold it, and that need no others


PROGRAMS = {
    "redis-server": Packages("redis-server", "redis-server", "redis"),
    "openssl": Packages("openssl", "openssl", "openssl"),
    # Builds before 4.18 let two writers create one key.
    "weed": Packages("seaweedfs>=4.18", None, "seaweedfs"),
    # conda-forge's Prometheus comes without promtool.
    "promtool": Packages(None, "prometheus", "prometheus", unpacked=("prometheus", "promtool")),
    "prometheus": Packages("prometheus", "prometheus", "prometheus", unpacked=("prometheus",)),
    "chromium": Packages(None, "chromium", "chromium"),
    # These two only read deploy/ and docker-compose.yml. No test needs a Docker engine or a cluster.
    "docker-compose": Packages("docker-compose", None, "docker-compose"),
    "kustomize": Packages("kustomize", None, "kustomize"),
}
OTHER_NAMES = {
    "chromium": ("chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
}


def find(name):
    path = os.pathsep.join([str(FOLDER / name / "bin"), str(FOLDER / name / "usr/bin"), os.environ["PATH"]])
    return next(filter(None, (shutil.which(each, path=path) for each in (name, *OTHER_NAMES.get(name, ())))), None)


def program(name):
    """The program's path. A test that needs a missing one fails; it never skips."""
    if path := find(name):
        return path
    raise RuntimeError(how_to_get(name))


def how_to_get(name):
    packages = PROGRAMS[name]
    ways = [
        "`make servers`",
        packages.apt and f"`sudo apt-get install {packages.apt}`",
        f"`brew install {packages.brew}`",
    ]
    return f"The tests need {name} on the PATH. To get it, run {', or '.join(filter(None, ways))}."


def _run(*command, cwd=None):
    return subprocess.run(command, check=False, stdout=subprocess.DEVNULL, cwd=cwd).returncode == 0


def _from_debian_archive(name, packages):
    for package in packages.unpacked if shutil.which("apt-get") else ():
        with tempfile.TemporaryDirectory() as folder:
            if not find(name) and _run("apt-get", "-qq", "download", package, cwd=folder):
                _run("dpkg-deb", "--extract", *Path(folder).glob("*.deb"), FOLDER / name)


def _from_conda_forge(name, packages):
    import rattler

    async def install():
        records = await rattler.solve(
            ["conda-forge"], [packages.conda], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, FOLDER / name, show_progress=False)

    if packages.conda:
        asyncio.run(install())


def _from_playwright(name, _):
    """Playwright's own build of Chromium. Root takes the system's, which brings the libraries that it needs."""
    from playwright.sync_api import sync_playwright

    if name == "chromium" and os.geteuid() and _run(sys.executable, "-m", "playwright", "install", "--no-shell", name):
        with sync_playwright() as playwright:
            path = playwright.chromium.executable_path
        if _run(path, "--version"):
            (FOLDER / name / "bin").mkdir(parents=True, exist_ok=True)
            (FOLDER / name / "bin" / name).unlink(missing_ok=True)
            (FOLDER / name / "bin" / name).symlink_to(path)


def _from_brew(_, packages):
    if shutil.which("brew"):
        _run("brew", "install", packages.brew)


def _from_apt(name, packages):
    if packages.apt and shutil.which("apt-get"):
        sudo = ["sudo", "--prompt", f"Only apt has {name} here. Password for sudo: "] if os.geteuid() else []
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        _run(*apt, "update")
        _run(*apt, "install", "--yes", "--no-install-recommends", packages.apt)


def install(name):
    """Try each source in turn, and tell whether one had the program."""
    print(f"Installing {name}", flush=True)
    FOLDER.mkdir(exist_ok=True)
    for source in (_from_debian_archive, _from_conda_forge, _from_playwright, _from_brew, _from_apt):
        try:
            source(name, PROGRAMS[name])
        except Exception as error:  # rattler's errors share no base class
            print(f"  {error}", file=sys.stderr)
        if find(name):
            return True
    return False


if __name__ == "__main__":
    missing = [name for name in PROGRAMS if not (find(name) or install(name))]
    sys.exit("\n".join(map(how_to_get, missing)) or None)
