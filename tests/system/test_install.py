"""The demo, from an installation outside the checkout."""

import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def call(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def repository(folder):
    """A repository of the checkout's files as they are now, committed or not."""
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "Test")):
        call("git", *command, cwd=folder)
    return folder


def install(source, environment):
    """Veilmark alone is installed. Its dependencies are borrowed, by a path that leaves the editable install out."""
    venv.create(environment)
    python = environment / "bin" / "python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", source, cwd=environment)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    files = (path for path in packages.glob("veilmark*/**/*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(packages): path.read_bytes() for path in files if ".dist-info" not in str(path)}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return repository(tmp_path_factory.mktemp("source"))


def test_a_wheel_and_a_git_url_install_the_same_files_and_the_demo_runs(source, tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=source)
    (wheel,) = tmp_path.glob("*.whl")
    assert install(wheel, tmp_path / "wheel") == install(f"git+file://{source}", tmp_path / "git")

    imported = call(tmp_path / "git/bin/python", "-c", "import veilmark; print(veilmark.__file__)", cwd=tmp_path)
    assert imported.startswith(str(tmp_path / "git"))
    sales, mobility = json.loads(call(tmp_path / "git/bin/veilmark", "demo", "--json", cwd=tmp_path))["runs"]
    assert (sales["guarantee"], mobility["guarantee"]) == ("pure", "conditional")
    assert [Path(report).is_file() for report in (*sales["reports"], *mobility["reports"])] == [True] * 3
    plots = pd.concat(map(pd.read_parquet, Path(sales["location"]).glob("*/[ao]*_volume.parquet")))
    assert set(plots["level"]) == {"all", "state", "region"}
    assert len(list(Path(sales["location"]).parents[1].glob("2025-*/1/manifest.json"))) == 12
    plots = plots[plots["level"] == "region"]
    assert plots[plots["quantile"].between(0.25, 0.75)]["value"].notna().mean() >= 0.9
