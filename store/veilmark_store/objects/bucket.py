"""A store in a bucket of S3, GCS or Azure."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

import obstore
from obstore.exceptions import AlreadyExistsError, PreconditionError

from veilmark_store.errors import Unavailable
from veilmark_store.objects.base import Objects, checked, is_foreign
from veilmark_store.objects.connection import connect, reaching, unless_absent
from veilmark_store.objects.overlap import REQUESTS_AT_ONCE

_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 0)  # in seconds, after each conflicting write
# Attempt notes and receipts are empty too, but known by name. Checking that each exists would be slow.
_NAMED_AS_AN_OBJECT = re.compile(r"/(start\.[^/]*|[0-9]{9,})$")


class BucketObjects(Objects):
    requests_at_once = REQUESTS_AT_ONCE

    def __init__(self, url: str) -> None:
        self.url = url
        self._bucket = connect(url)

    def create(self, key: str, data: bytes) -> bool:
        for pause in _PAUSES:
            with self._errors_as_unavailable(), suppress(AlreadyExistsError, PreconditionError):
                obstore.put(self._bucket, checked(key), data, mode="create", use_multipart=False)
                return True
            # S3's 409 means that two requests collided, perhaps with no winner. obstore calls that "already exists".
            if self.exists(key):
                return False
            time.sleep(pause * random.uniform(0.5, 1.5))
        raise Unavailable(f"cannot use the store {self.url}: each write of {key} conflicted with another request")

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        def download() -> bytes:
            return bytes(obstore.get(self._bucket, checked(key), options={"range": span} if span else None).bytes())

        with self._errors_as_unavailable():
            return unless_absent(self._bucket, key, download)

    def exists(self, key: str) -> bool:
        with self._errors_as_unavailable():
            return unless_absent(self._bucket, key, lambda: obstore.head(self._bucket, checked(key))) is not None

    def keys(self, folder: str, after: str = "") -> list[str]:
        """Every key below `folder` that sorts after `after`, in order, without the markers of folders.

        Consoles and sync tools add an empty object `a/` for each folder, which obstore lists as `a`.
        """
        with self._errors_as_unavailable():
            listing = obstore.list(self._bucket, checked(folder), offset=after or None, chunk_size=1000)
            sizes = {found["path"]: found["size"] for page in listing for found in page}
        parents = {key.rpartition("/")[0] for key in sizes}
        folders = {folder, *parents, *(str(above) for parent in parents for above in PurePosixPath(parent).parents)}
        keys = [key for key in sizes if key not in folders and not is_foreign(key)]
        # An empty folder's marker looks like an empty object, but no object answers to its name.
        doubtful = [key for key in keys if not sizes[key] and not _NAMED_AS_AN_OBJECT.search(key)]
        absent = {key for key, found in zip(doubtful, self.each(self.exists, doubtful), strict=True) if not found}
        return sorted(set(keys) - absent)

    def folders(self, folder: str) -> list[str]:
        with self._errors_as_unavailable():
            prefixes = obstore.list_with_delimiter(self._bucket, checked(folder))["common_prefixes"]
        return sorted(name for prefix in prefixes if not is_foreign(name := prefix.rpartition("/")[2]))

    def sweep(self, folder: str) -> None:
        if not (keys := self.keys(folder)):
            return
        with self._errors_as_unavailable(), suppress(FileNotFoundError):
            obstore.delete(self._bucket, keys)
            return
        # Another sweeper is at work. GCS and Azure report a missing key, and obstore then gives up on the rest.
        list(self.each(self._delete, self.keys(folder)))

    def _delete(self, key: str) -> None:
        with self._errors_as_unavailable(), suppress(FileNotFoundError):
            obstore.delete(self._bucket, key)

    @contextmanager
    def _errors_as_unavailable(self) -> Iterator[None]:
        with reaching(f"the store {self.url}", quote=True):
            yield
