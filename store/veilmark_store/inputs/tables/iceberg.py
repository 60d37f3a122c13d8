"""Which metadata file of an Iceberg table is current, where there is no catalog to ask."""

import re
from collections import Counter

from veilmark_store.errors import BadData
from veilmark_store.inputs.storage import names_in
from veilmark_store.inputs.tables.snapshot import Snapshot, require

METADATA_FILE = r"v?([0-9]+)(-[0-9a-f-]+)?(\.gz)?\.metadata\.json(\.gz)?"


def snapshot(root: str) -> Snapshot:
    """The snapshot of the metadata file with the highest number."""
    require("pyiceberg", "Iceberg", root)
    from veilmark_store.inputs.tables.iceberg_manifests import live_files, metadata_of

    matches = (re.fullmatch(METADATA_FILE, name) for name in names_in(f"{root}/metadata"))
    versions = {f"{root}/metadata/{match[0]}": int(match[1]) for match in matches if match}
    counts, newest = Counter(versions.values()), max(versions, key=versions.__getitem__)
    metadata = metadata_of(newest, root)
    # Numbers repeat after a commit that lost a race, and where a table was dropped and made again in its folder.
    rivals = (location for location, version in versions.items() if counts[version] > 1)
    if counts[versions[newest]] > 1 or any(
        metadata_of(each, root).table_uuid != metadata.table_uuid for each in rivals
    ):
        raise BadData(
            f"only its catalog knows which metadata file of the Iceberg table at {root} is current; "
            f'set path to that file, such as path = "{newest}"'
        )
    return live_files(metadata, root)


def named_by(path: str) -> tuple[str, Snapshot] | None:
    """The table's root and snapshot, if `path` is one of its metadata files."""
    if not (match := re.fullmatch(rf"(.*)/[^/]+/{METADATA_FILE}", path)):
        return None
    require("pyiceberg", "Iceberg", root := match[1])
    from veilmark_store.inputs.tables.iceberg_manifests import live_files, metadata_of

    return root, live_files(metadata_of(path, root), root)
