"""The files that `veilmark regions` writes."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from veilmark_engine.errors import BadInput
from veilmark_store.region_map import RegionMap
from veilmark_store.spec.regions import MAX_REGIONS


def check_writable(outputs: list[Path], inputs: Iterable[Path]) -> None:
    """Find out before any work, and before any charge, that nothing would be lost or refused."""
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken:
            raise BadInput(f"writing {path} would overwrite another file of this command; choose another --out")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInput(f"cannot write {path}: give a file name in a folder that you may write to")
        taken.add(path.resolve())


def read_map(path: Path) -> dict[str, str]:
    try:
        return RegionMap.parse(path.read_bytes(), str(path)).codes
    except OSError as error:
        raise BadInput(f"cannot read the map {path}: {error.strerror}") from None


def map_csv(places: pd.DataFrame, with_centres: bool, states: "pd.Series[str] | None") -> bytes:
    """With `states`, the map gains a column `state`, which a spec can name among its `levels`."""
    if (regions := places["region"].nunique()) > MAX_REGIONS:
        raise BadInput(f"that makes {regions:,} regions, and a run takes {MAX_REGIONS:,} at most; raise the minimum")
    codes, lat, lon, names = (places[column].tolist() for column in ("code", "lat", "lon", "region"))
    centres = dict(zip(codes, zip(lat, lon, strict=True), strict=True)) if with_centres else {}
    levels = {} if states is None else {"state": dict(zip(names, states.tolist(), strict=True))}
    return RegionMap(dict(zip(codes, names, strict=True)), centres, levels).to_csv()


def write(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a run never reads half a map."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
