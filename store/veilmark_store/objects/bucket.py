"""A store in a bucket of S3, GCS or Azure. Endpoints and credentials come from each cloud's usual variables."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import ObjectStore, from_url

from veilmark_store.errors import Unavailable
from veilmark_store.objects.base import Objects, checked

_PARALLEL_READS = 16


def connect(url: str) -> ObjectStore:
    endpoints = (value for name, value in os.environ.items() if name.startswith(("AWS_ENDPOINT", "AZURE_")))
    return from_url(
        url,
        client_options={"allow_http": any(value.startswith("http://") for value in endpoints), "timeout": "300s"},
        retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=20)},
    )


@contextmanager
def reaching(subject: str, *, quote: bool) -> Iterator[None]:
    """Turn obstore's errors into `Unavailable`. They hold object keys, so an input's are not quoted."""
    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0] if quote else type(error).__name__
        raise Unavailable(f"cannot use {subject}: {cause}") from error


class BucketObjects(Objects):
    def __init__(self, url: str) -> None:
        self.url = url
        with self._reaching():
            self._bucket = connect(url)

    def create(self, key: str, data: bytes) -> bool:
        with self._reaching(), suppress(AlreadyExistsError, PreconditionError):
            obstore.put(self._bucket, checked(key), data, mode="create", use_multipart=False)
            return True
        return False

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(obstore.get(self._bucket, checked(key), options={"range": span} if span else None).bytes())
        return None

    def exists(self, key: str) -> bool:
        with self._reaching(), suppress(FileNotFoundError):
            obstore.head(self._bucket, checked(key))
            return True
        return False

    def keys(self, folder: str, after: str = "") -> list[str]:
        with self._reaching():
            listing = obstore.list(self._bucket, checked(folder), offset=after or None, chunk_size=1000)
            return sorted(found["path"] for page in listing for found in page)

    def folders(self, folder: str) -> list[str]:
        with self._reaching():
            prefixes = obstore.list_with_delimiter(self._bucket, checked(folder))["common_prefixes"]
        return sorted(prefix.rpartition("/")[2] for prefix in prefixes)

    def sweep(self, folder: str) -> None:
        if keys := self.keys(folder):
            with self._reaching(), suppress(FileNotFoundError):
                obstore.delete(self._bucket, keys)

    def read_many(self, keys: Sequence[str]) -> list[bytes]:
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            return list(pool.map(self.read, keys))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        with reaching(f"the store {self.url}", quote=True):
            yield
