"""The releases that a scheduler holds: the specs in one folder."""

import logging
from dataclasses import dataclass
from pathlib import Path

from veilmark_store.errors import BadInput, NotFound
from veilmark_store.locations import resolve
from veilmark_store.logs import public_cause
from veilmark_store.objects import open_objects
from veilmark_store.pinning import DEFAULT_STORE, check_pin
from veilmark_store.spec import Release, load_spec

log = logging.getLogger("veilmark.scheduler")


@dataclass(frozen=True)
class Held:
    release: Release
    store: str
    file: str


class Catalog:
    """One thread refreshes it. Others may read it, since its dictionaries are replaced and never changed."""

    def __init__(self, folder: Path, store: str | None) -> None:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder; --specs names the folder that holds the TOML specs")
        self.folder, self._given = folder, store and resolve(store)
        self._loaded: dict[Path, tuple[object, Held | str]] = {}
        self.default_store = self._given or resolve(folder / DEFAULT_STORE)
        self.held: dict[str, Held] = {}
        self.problems: dict[str, str] = {}  # by file name

    def refresh(self) -> None:
        paths = sorted(path for path in self.folder.glob("*.toml") if not path.name.startswith("."))
        self._loaded = {path: self._load(path) for path in paths}
        problems = {path.name: found for path, (_, found) in self._loaded.items() if isinstance(found, str)}
        sound = [found for _, found in self._loaded.values() if isinstance(found, Held)]
        problems |= {each.file: clash for each in sound if (clash := _clash(each, sound))}
        held = {each.release.name: each for each in sound if each.file not in problems}
        for file, cause in problems.items() - self.problems.items():
            log.warning("spec_refused", extra={"spec": file, "cause": cause})
        for name, each in held.items():
            if each is not self.held.get(name):
                log.info("spec_loaded", extra={"spec": each.file, "release": name})
        self.held, self.problems = held, problems

    def find(self, name: str) -> Held:
        if held := self.held.get(name):
            return held
        hint = f"; it refused the specs {', '.join(self.problems)}" if self.problems else ""
        raise NotFound(f"the scheduler holds no release {name[:100]!r}{hint}")

    def stores(self) -> set[str]:
        return {each.store for each in self.held.values()} or {self.default_store}

    def store_of_release(self, name: str) -> str:
        held = self.held.get(name)
        return held.store if held else self.default_store

    def store_of_dataset(self, name: str) -> str:
        stores = (each.store for each in self.held.values() if each.release.dataset.name == name)
        return next(stores, self.default_store)

    def _load(self, path: Path) -> tuple[object, Held | str]:
        try:
            stat = path.stat()
            version: object = (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
        except OSError:
            version = None
        if path in self._loaded and self._loaded[path][0] == version:
            return self._loaded[path]
        try:
            release = load_spec(path)
            return version, Held(release, self._store_for(release), path.name)
        except Exception as error:
            return version, public_cause(error).removeprefix(f"{path}: ")

    def _store_for(self, release: Release) -> str:
        store = self._given or release.dataset.store or self.default_store
        if warning := check_pin(release.dataset, store):
            log.warning("store_not_pinned", extra={"release": release.name, "cause": warning})
        # A bucket that lacks its settings cannot be opened, and that must refuse this spec alone.
        return open_objects(store).url


def _clash(held: Held, specs: list[Held]) -> str | None:
    """Why this spec conflicts with another, if it does. Neither is used, so a stray copy cannot decide a charge."""
    name, dataset = held.release.name, held.release.dataset.name
    for other in specs:
        if other is not held and other.release.name == name:
            return f"{other.file} also names its release {name}; rename or remove one of them"
        if other.release.dataset.name == dataset and other.store != held.store:
            return f"{other.file} keeps dataset {dataset} in another store, which would give it a second budget"
    return None
