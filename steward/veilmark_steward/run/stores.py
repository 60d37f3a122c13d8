"""Which store a command or a call uses."""

import os
from pathlib import Path

from veilmark_steward.terminal import notice
from veilmark_store.objects import Objects, open_objects
from veilmark_store.pinning import DEFAULT_STORE, check_pin
from veilmark_store.spec import Release, load_spec

Location = str | os.PathLike[str]


def store_for(given: Location | None, beside: Path = Path()) -> Objects:
    return open_objects(os.fspath(given or os.environ.get("VEILMARK_STORE") or beside / DEFAULT_STORE))


def release_and_store(spec: Location | Release, store: Location | None) -> tuple[Release, Objects]:
    release, folder = (spec, Path()) if isinstance(spec, Release) else (load_spec(spec), Path(spec).parent)
    pinned = release.dataset.store
    objects = store_for(store or os.environ.get("VEILMARK_STORE") or pinned, folder)
    if warning := check_pin(release.dataset, objects.url):
        notice(f"WARNING: {warning}")
    return release, objects
