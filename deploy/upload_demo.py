"""Put the demo's sales in a bucket, and a spec that reads them there in a scheduler's folder."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import obstore
import tomli_w
from obstore.store import from_url

SPEC = "agent-benchmarks.toml"


def upload(folder: Path, url: str) -> None:
    """SeaweedFS makes the bucket at the first write."""
    bucket = from_url(url, client_options={"allow_http": True, "timeout": "120s"})
    # In reverse, so that each month's _SUCCESS follows its data.
    for file in sorted((path for path in folder.rglob("*") if path.is_file()), reverse=True):
        obstore.put(bucket, file.relative_to(folder).as_posix(), file)


def install_spec(demo: Path, url: str, specs: Path) -> None:
    spec = tomllib.loads((demo / SPEC).read_text(encoding="utf-8"))
    spec["dataset"]["path"] = url
    del spec["dataset"]["store"]  # the scheduler's --store is the only one that its specs can use
    shutil.copy(demo / spec["regions"]["map"], specs)
    # The spec gets its name last: a scheduler never reads half of it, and an interrupted upload is done again.
    draft = specs / f"{SPEC}.draft"
    draft.write_text(tomli_w.dumps(spec), encoding="utf-8")
    draft.replace(specs / SPEC)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="where the sales go, such as s3://warehouse/sales")
    parser.add_argument("specs", type=Path, help="the scheduler's --specs")
    arguments = parser.parse_args()
    if not (arguments.specs / SPEC).exists():
        with tempfile.TemporaryDirectory() as demo:
            subprocess.run([sys.executable, "-m", "veilmark", "demo", "--data-only", "--out", demo], check=True)
            upload(Path(demo, "sales"), arguments.url)
            install_spec(Path(demo), arguments.url, arguments.specs)
    print(f"The demo's spec is {arguments.specs / SPEC}")


if __name__ == "__main__":
    main()
