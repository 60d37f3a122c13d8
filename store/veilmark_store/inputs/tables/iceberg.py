"""Which metadata file of an Iceberg table is current, where there is no catalog to ask."""

import re
from collections import Counter

from veilmark_store.errors import BadData
from veilmark_store.inputs.storage import names_in, read
from veilmark_store.inputs.tables.snapshot import Snapshot, require

METADATA_FILE = r"v?([0-9]*)[^/]*\.metadata\.json(?:\.gz)?"
_HINT = "version-hint.text"


def snapshot(root: str) -> Snapshot:
    """The snapshot of the metadata file with the highest number."""
    require("pyiceberg", "Iceberg", root)
    from veilmark_store.inputs.tables.iceberg_manifests import live_files, metadata_of

    names = names_in(folder := f"{root}/metadata")
    matches = (re.fullmatch(METADATA_FILE, name) for name in names)
    versions = {f"{folder}/{match[0]}": int(match[1] or 0) for match in matches if match}
    counts, highest = Counter(versions.values()), max(versions.values())
    newest = [location for location, version in versions.items() if version == highest]
    # A hint that is a number may lag, and Iceberg itself looks past it. A hint that names a file has to agree.
    hint = read(f"{folder}/{_HINT}").decode(errors="replace").strip() if _HINT in names else ""
    current = [location for location in newest if hint.isdecimal() or location.startswith(f"{folder}/{hint}")]
    if len(current) == 1:
        metadata = metadata_of(current[0], root)
        # Numbers repeat after a commit that lost a race, and where a table was dropped and made again in its folder.
        rivals = (location for location, version in versions.items() if counts[version] > 1)
        if all(metadata_of(location, root).table_uuid == metadata.table_uuid for location in rivals):
            return live_files(metadata, root)
    raise BadData(
        f"only its catalog knows which metadata file of the Iceberg table at {root} is current; "
        f'set path to that file, such as path = "{newest[0]}"'
    )


def named_by(path: str) -> tuple[str, Snapshot] | None:
    """The table's root and snapshot, if `path` is one of its metadata files."""
    if not (match := re.fullmatch(rf"(.*)/[^/]+/{METADATA_FILE}", path)):
        return None
    require("pyiceberg", "Iceberg", root := match[1])
    from veilmark_store.inputs.tables.iceberg_manifests import live_files, metadata_of

    return root, live_files(metadata_of(path, root), root)
