"""The committed files of a folder that Spark's streaming sink or Databricks wrote."""

import json
import re
from itertools import takewhile
from urllib.parse import unquote

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.storage import names_in, read
from veilmark_store.inputs.tables.snapshot import Snapshot, unreadable

_TRANSACTION = re.compile(r"(.*)/[^/]*-tid-([0-9]+)-[^/]*")


def snapshot(root: str) -> Snapshot:
    """The files that `_spark_metadata` lists. A batch that was retried leaves others, with the same rows.

    Each batch has a log file named by its number. One that ends in .compact also lists all the batches before it.
    """
    names = [name for name in names_in(f"{root}/_spark_metadata") if re.fullmatch(r"[0-9]+(\.compact)?", name)]
    batches = {int(name.partition(".")[0]): name for name in sorted(names)}
    first = max((number for number, name in batches.items() if name.endswith(".compact")), default=0)
    live: Snapshot = {}
    for number in range(first, max(batches, default=-1) + 1):
        if number not in batches:
            raise unreadable("Spark streaming", root, f"_spark_metadata lacks batch {number}")
        try:
            version, *lines = read(f"{root}/_spark_metadata/{batches[number]}").decode().splitlines()
            if version != "v1":
                raise ValueError(version)
            for entry in map(json.loads, filter(None, lines)):
                location = _within(root, unquote(entry["path"]))
                if entry["action"] == "add":
                    live[location] = None
                else:
                    live.pop(location, None)
        except (ValueError, KeyError, TypeError):
            cause = f"_spark_metadata/{batches[number]} is damaged, or not in version v1"
            raise unreadable("Spark streaming", root, cause) from None
    return live


def without_uncommitted(files: list[InputFile], found: list[InputFile]) -> list[InputFile]:
    """Leave out a failed job's files and overwritten ones, which Databricks keeps until they are vacuumed.

    A job writes `_started_ID` beside its files, and then `_committed_ID`, which names the files that it replaces.
    """
    present = {file.location for file in found}
    matches = {file: _TRANSACTION.fullmatch(file.location) for file in files}
    folders = {file.location.rpartition("/")[0] for file in files}
    dropped = set()
    for folder, _, name in (location.rpartition("/") for location in present):
        if folder in folders and name.startswith("_committed_"):
            try:
                dropped |= {f"{folder}/{removed}" for removed in json.loads(read(f"{folder}/{name}"))["removed"]}
            except (ValueError, KeyError, TypeError):
                raise BadData(f"{folder}/{name} is damaged, so it is unknown which files there are current") from None
    for file, job in matches.items():
        if job and f"{job[1]}/_started_{job[2]}" in present and f"{job[1]}/_committed_{job[2]}" not in present:
            dropped.add(file.location)
    return [file for file in files if file.location not in dropped]


def _within(root: str, uri: str) -> str:
    """Rebuild a path from the log under `root`, from its partitions and name.

    The log has Spark's own absolute paths.
    """
    *folders, name = uri.split("/")
    partitions = takewhile(lambda folder: "=" in folder and folder != root.rpartition("/")[2], reversed(folders))
    return "/".join([root, *reversed(list(partitions)), name])
