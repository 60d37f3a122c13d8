"""What a file's name says: whether a glob takes it, and whether it holds rows."""

import os
import re
from enum import Enum, auto
from fnmatch import fnmatchcase

from veilmark_store.locations import is_remote

_WILDCARD = re.compile(r"[*?\[]")
_COMPRESSION = r"(\.(gz|gzip|zst|zstd|bz2|bzip2|lz4))?"
# Redshift puts a part's number straight after the name that it is given, and Spark's Hive tables end in .c000.
_FORMAT_SUFFIX = re.compile(rf"(\.(parquet|parq|pq)(\.snappy)?|\.(csv|tsv|psv|tab|txt))?{_COMPRESSION}$", re.IGNORECASE)
_DATA = re.compile(
    rf"([^.]*|.*\.(parquet|parq|pq)(\.snappy)?|.*\.((csv|tsv|psv|tab|txt|c)?[0-9_][^.]*|csv|tsv|psv|tab|txt))"
    rf"{_COMPRESSION}",
    re.IGNORECASE | re.DOTALL,
)
_HALF_COPIED = "._COPYING_"  # Hadoop's ending for a file that it has not finished
_COMPANION = re.compile(
    r"""(readme|license|licence|changelog|makefile|(md5|sha[0-9]*)sums)(\.txt)? | thumbs\.db | desktop\.ini
    | .*_\$folder\$ | [^.]*manifest | .*(manifest|schema|meta|metadata|config|datapackage)[^.]*\.json
    | .*\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|svg|geojson|py|pyc|r|rmd|do|sh|sql|ipynb|toml|ya?ml|ini
          |cfg|dvc|log|crc|md5|sha[0-9]*|sig|manifest|metadata|done|ready|ok|success|flag|lock|bak|old|orig)
    | .*~""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


class Role(Enum):
    DATA = auto()
    COMPANION = auto()  # notes, code, checksums, manifests and backups
    UNKNOWN = auto()


class Selection:
    """A file, folder or glob, as a fixed `root` and the parts of the `pattern` that follow it."""

    def __init__(self, path: str) -> None:
        parts = path.split("/")
        wild = [] if not is_remote(path) and os.path.exists(path) else [bool(_WILDCARD.search(part)) for part in parts]
        first = wild.index(True) if any(wild) else len(parts)
        self.path, self.root, self.pattern = path, "/".join(parts[:first]), parts[first:]

    def takes(self, location: str) -> bool:
        """Whether the path or glob selects this file. A glob that matches a folder selects all that is below it."""
        if location == self.root:
            return not self.pattern
        return location.startswith(f"{self.root}/") and _matches(self._parts(location), self.pattern)

    def may_take_below(self, folder: str) -> bool:
        """Whether the glob could select anything in this folder, which must be below the root."""
        for part, wanted in zip(self._parts(folder), self.pattern, strict=False):
            if wanted == "**" or not fnmatchcase(part, wanted):
                return wanted == "**"
        return True

    def hides(self, location: str) -> bool:
        """Whether the file is hidden, as in Spark: a name below the root begins with _ or . and is no partition."""
        parts = self._parts(location)
        return any(part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part) for part in parts)

    def role(self, location: str) -> Role:
        """Whether a file is data, a companion or unknown. One that the path names, whole or by its ending, is data."""
        name, last = location.rpartition("/")[2], "".join(self.pattern[-1:])
        if location == self.path or (not last.endswith("*") and fnmatchcase(name, last)):
            return Role.DATA
        if _COMPANION.fullmatch(name):
            return Role.COMPANION
        return Role.DATA if _DATA.fullmatch(name) and not name.endswith(_HALF_COPIED) else Role.UNKNOWN

    def reads(self, location: str) -> bool:
        return self.takes(location) and not self.hides(location) and self.role(location) is Role.DATA

    def _parts(self, location: str) -> list[str]:
        return location[len(self.root) + 1 :].split("/")


def stem(location: str) -> str:
    """The location without the suffixes that give its format and compression."""
    return _FORMAT_SUFFIX.sub("", location, count=1)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
