"""Input files in a bucket."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.store import ObjectStore

from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.objects.bucket import connect, reaching

if TYPE_CHECKING:
    from obstore import ObjectMeta

_SUBJECT = "the dataset's bucket"


def pin(location: str) -> InputFile | None:
    with reaching(_SUBJECT, quote=False), suppress(FileNotFoundError):
        url, bucket, key = _open(location)
        found = _pinned(url, obstore.head(bucket, key)) if key else None
        # Some stores answer for a folder with an empty object; a marker is empty too, but has nothing below it.
        is_folder = found and not found.size and next(iter(obstore.list(bucket, key, chunk_size=1)), None)
        return None if is_folder else found
    return None


def below(root: str) -> list[InputFile]:
    with reaching(_SUBJECT, quote=False):
        url, bucket, key = _open(root)
        return [_pinned(url, found) for page in obstore.list(bucket, key or None, chunk_size=1000) for found in page]


def download(file: InputFile, to: Path) -> None:
    with reaching(_SUBJECT, quote=False), to.open("wb") as copy:
        url, bucket, key = _open(file.location)
        with suppress(FileNotFoundError):
            response = obstore.get(bucket, key)
            if _pinned(url, response.meta) == file:
                copy.writelines(response.stream())
                return
    raise BadData(f"{file.location} changed while it was being read")


def _open(location: str) -> tuple[str, ObjectStore, str]:
    scheme, _, name, *key = location.split("/", 3)
    url = f"{scheme}//{name}"
    return url, connect(url), "".join(key)


def _pinned(url: str, found: "ObjectMeta") -> InputFile:
    return InputFile(
        f"{url}/{found['path']}", found["size"], (found["e_tag"] or str(found["last_modified"])).strip('"')
    )
