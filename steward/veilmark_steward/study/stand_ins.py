"""Refusing stand-in data that is real: a study of it leaves no note in the ledger, and its accuracy is exported."""

import hashlib
import os
from contextlib import suppress

from veilmark_store.errors import BadInput, Conflict
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.listing import Listing, covers, list_input
from veilmark_store.inputs.names import Selection
from veilmark_store.inputs.storage import target
from veilmark_store.ledger.sources import Sources
from veilmark_store.locations import is_remote
from veilmark_store.objects import Objects
from veilmark_store.spec.dataset import Dataset

_ADVICE = "Give other files, or leave out --stand-in and let the ledger note the study"


def check_stand_in(objects: Objects, real: Dataset, path: str, listing: Listing) -> None:
    places = {place for file in listing.files for place in (file.location, target(file.location))}
    if covers(real.path, places) or _shares_content(listing.files, _local_files(real.path)):
        raise BadInput(f"the stand-in holds files of dataset {real.name} itself, or copies of them. {_ADVICE}")
    try:
        # No dataset can have an empty name, so every claim on these files conflicts.
        Sources(objects, real.model_copy(update={"name": "", "path": path}), listing).check()
    except Conflict:
        raise BadInput(f"the stand-in holds files of a dataset that this store knows. {_ADVICE}") from None


def _local_files(path: str) -> list[InputFile]:
    """The files at `path`, or none if it is in a bucket or unreadable, as real data often is."""
    in_reach = not is_remote(path) and os.access(Selection(path).root, os.R_OK)
    return list_input(path).files if in_reach else []


def _shares_content(ours: list[InputFile], theirs: list[InputFile]) -> bool:
    """Whether any file in one list has the same bytes as one in the other. Only files of equal size are opened."""
    ours = [file for file in ours if not is_remote(file.location)]
    sizes = {file.size for file in ours} & {file.size for file in theirs}
    return not _digests(ours, sizes).isdisjoint(_digests(theirs, sizes))


def _digests(files: list[InputFile], sizes: set[int]) -> set[bytes]:
    digests = set()
    for file in files:
        if file.size in sizes:
            with suppress(PermissionError), open(file.location, "rb") as content:
                digests.add(hashlib.file_digest(content, "sha256").digest())
    return digests
