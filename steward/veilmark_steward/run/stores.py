"""Which store a command or a call uses."""

import os
from pathlib import Path

from veilmark_store.errors import BadInput
from veilmark_store.locations import resolve
from veilmark_store.objects import Objects, open_objects
from veilmark_store.spec import Release, load_spec

Location = str | os.PathLike[str]


def store_for(given: Location | None, beside: Path = Path()) -> Objects:
    return open_objects(os.fspath(given or os.environ.get("VEILMARK_STORE") or beside / "veilmark-store"))


def release_and_store(spec: Location | Release, store: Location | None) -> tuple[Release, Objects]:
    release, folder = (spec, Path()) if isinstance(spec, Release) else (load_spec(spec), Path(spec).parent)
    pinned = release.dataset.store
    objects = store_for(store or os.environ.get("VEILMARK_STORE") or pinned, folder)
    if pinned and resolve(pinned) != objects.url:
        raise BadInput(f"the spec keeps dataset {release.dataset.name} in the store {pinned}, not in {objects.url}")
    return release, objects
