"""Reaching a bucket of S3, GCS or Azure. Endpoints and credentials come from each cloud's usual variables."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from typing import TypeVar

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import ObjectStore, from_url

from veilmark_store.errors import Unavailable

T = TypeVar("T")

_STALLED_AFTER = timedelta(minutes=5)
# obstore's `timeout` covers a whole download and cannot be turned off, so it is set beyond any.
_NO_TIME_LIMIT = timedelta(days=30)
_GOOGLE_CREDENTIALS = (
    "GCS credentials must be a service account's key or a gcloud user's login, whole; external_account and "
    "impersonated_service_account files are not read. Check GOOGLE_APPLICATION_CREDENTIALS and "
    "GOOGLE_SERVICE_ACCOUNT_KEY, or unset them to use the machine's service account"
)


class Denied(Unavailable):
    """The bucket's policy does not allow the request."""


def connect(url: str) -> ObjectStore:
    """A client for this URL. It is shared for as long as the cloud's variables stay the same."""
    variables = frozenset(item for item in os.environ.items() if item[0].startswith(("AWS_", "AZURE_", "GOOGLE_")))
    try:
        return _client(url, variables, os.getpid())
    except BaseError as error:
        cause = str(error).partition("\n")[0]
        unread = url.startswith("gs://") and "service account file" in cause
        raise Unavailable(f"cannot use {url}: {_GOOGLE_CREDENTIALS if unread else cause}") from None


def allows_http() -> bool:
    """Plain HTTP is used only where an endpoint asks for it."""
    endpoints = ("AWS_ENDPOINT", "AZURE_", "GOOGLE_BASE_URL")
    return any(name.startswith(endpoints) and value.startswith("http://") for name, value in os.environ.items())


@contextmanager
def reaching(subject: str, *, quote: bool) -> Iterator[None]:
    """Turn obstore's errors into `Unavailable`. They hold object keys, so an input's are not quoted."""
    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        # A listing that is denied has no error class of its own.
        if isinstance(error, PermissionDeniedError) or "status code: 403" in cause:
            raise Denied(f"cannot use {subject}: {cause if quote else 'access is denied'}") from error
        raise Unavailable(f"cannot use {subject}: {cause if quote else type(error).__name__}") from error


def unless_absent(bucket: ObjectStore, key: str, request: Callable[[], T]) -> T | None:
    """The result of a request for `key`, or None if there is no such object.

    S3 may deny a request for a missing key unless the caller can list the whole bucket. Its folder then tells.
    """
    try:
        return request()
    except FileNotFoundError:
        return None
    except PermissionDeniedError:
        with suppress(BaseError):
            siblings = obstore.list_with_delimiter(bucket, key.rpartition("/")[0] or None)["objects"]
            if all(found["path"] != key for found in siblings):
                return None
        # It may have been created between the two requests. If not, this raises the denial.
        return request()


@lru_cache(maxsize=32)
def _client(url: str, variables: frozenset[tuple[str, str]], process: int) -> ObjectStore:
    """A client keeps the variables that it was made with, and its connections must not cross a fork."""
    return from_url(
        url,
        client_options={"allow_http": allows_http(), "read_timeout": _STALLED_AFTER, "timeout": _NO_TIME_LIMIT},
        retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=20)},
    )
