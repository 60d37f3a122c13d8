"""Input files in a bucket."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import InvalidPathError
from obstore.store import ObjectStore

from veilmark_store.errors import BadData, Unavailable
from veilmark_store.inputs.files import InputFile
from veilmark_store.locations import split_url
from veilmark_store.objects.connection import Denied, connect, reaching, unless_absent
from veilmark_store.objects.overlap import REQUESTS_AT_ONCE, overlapped

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

RANGE_BYTES = 16 * 2**20  # the most that one ranged request asks for
_STREAMED_BYTES = 2**20  # held by each download before it is written
_SUBJECT = "the dataset's bucket"


def pin(location: str) -> InputFile | None:
    url, bucket, key = _open(location)
    try:
        with reaching(_SUBJECT, quote=False):
            found = unless_absent(bucket, key, lambda: obstore.head(bucket, key)) if key else None
    except Denied:
        # A policy that is limited to sales/* denies the key `sales` itself, but lets us list what is below it.
        if not _has_keys_below(bucket, key):
            raise
        return None
    # Some stores answer for a folder with an empty object; a ready marker is empty too, but has nothing below it.
    return None if found is None or (not found["size"] and _has_keys_below(bucket, key)) else _pinned(url, found)


def below(root: str, needed: Callable[[str], bool]) -> list[InputFile]:
    url, bucket, key = _open(root)
    with reaching(_SUBJECT, quote=False):
        return [_pinned(url, found) for found in _listed(bucket, key, lambda folder: needed(f"{url}/{folder}"))]


def names_in(folder: str) -> list[str]:
    _, bucket, key = _open(folder)
    with suppress(Denied), reaching(_SUBJECT, quote=False):
        try:
            keys = [found["path"] for found in obstore.list_with_delimiter(bucket, key)["objects"]]
        except InvalidPathError as error:
            raise _unusable_key(error) from None
        return [found.rpartition("/")[2] for found in keys if found != key]
    return []


def read(location: str) -> bytes:
    _, bucket, key = _open(location)
    with reaching(_SUBJECT, quote=False), suppress(FileNotFoundError):
        return bytes(obstore.get(bucket, key).bytes())
    raise BadData(f"{location} does not exist")


def download(file: InputFile, to: Path) -> None:
    url, bucket, key = _open(file.location)
    with reaching(_SUBJECT, quote=False), to.open("wb") as copy:
        response = unless_absent(bucket, key, lambda: obstore.get(bucket, key))
        if response is not None and _pinned(url, response.meta) == file:
            copy.writelines(response.stream(_STREAMED_BYTES))
            return
    raise _changed(file)


def download_ranges(file: InputFile, ranges: Iterable[range], to: Path) -> None:
    """Copy these bytes of the pinned version to the same places in `to`, which exists."""
    url, bucket, key = _open(file.location)

    def request(wanted: range) -> None:
        with reaching(_SUBJECT, quote=False), to.open("r+b") as copy:
            options: GetOptions = {"range": (wanted.start, wanted.stop)}
            response = unless_absent(bucket, key, lambda: obstore.get(bucket, key, options=options))
            if response is None or _pinned(url, response.meta) != file:
                raise _changed(file)
            copy.seek(wanted.start)
            copy.writelines(response.stream(_STREAMED_BYTES))

    pieces = (whole[start : start + RANGE_BYTES] for whole in ranges for start in range(0, len(whole), RANGE_BYTES))
    try:
        list(overlapped(request, pieces, REQUESTS_AT_ONCE))
    except Unavailable:
        # A range beyond the end of a file that has shrunk fails as an outage does.
        if pin(file.location) != file:
            raise _changed(file) from None
        raise


def _changed(file: InputFile) -> BadData:
    return BadData(f"{file.location} changed while it was being read")


def _listed(bucket: ObjectStore, folder: str, needed: Callable[[str], bool]) -> list["ObjectMeta"]:
    """List every object below a folder.

    One key that obstore cannot parse, such as a//b, fails a whole listing. The folders are then listed one by one, so
    that those which are not `needed` can be skipped.
    """
    with suppress(InvalidPathError):
        return [found for page in obstore.list(bucket, folder or None, chunk_size=1000) for found in page]
    if not needed(folder):
        return []
    try:
        level = obstore.list_with_delimiter(bucket, folder or None)
    except InvalidPathError as error:
        raise _unusable_key(error) from None
    deeper = (found for prefix in level["common_prefixes"] for found in _listed(bucket, prefix, needed))
    return [*level["objects"], *deeper]


def _unusable_key(error: InvalidPathError) -> BadData:
    cause = str(error).partition("\n")[0].removeprefix("Encountered object with invalid path: ")
    return BadData(
        f"{_SUBJECT} has a key that cannot be read ({cause}). Rename or delete each key there that has //, "
        "a part . or .., or a control character; or set path to a folder or glob that leaves its folder out"
    )


def _has_keys_below(bucket: ObjectStore, key: str) -> bool:
    """Whether any object lies below this key. False also if listing is denied."""
    with suppress(Denied), reaching(_SUBJECT, quote=False):
        try:
            return bool(next(iter(obstore.list(bucket, key, chunk_size=1)), None))
        except InvalidPathError:
            return True
    return False


def _open(location: str) -> tuple[str, ObjectStore, str]:
    url, key = split_url(location)
    return url, connect(url), key


def _pinned(url: str, found: "ObjectMeta") -> InputFile:
    return InputFile(
        f"{url}/{found['path']}", found["size"], (found["e_tag"] or str(found["last_modified"])).strip('"')
    )
