"""Paths and bucket URLs, and the several ways to spell one."""

import os
from pathlib import Path
from urllib.parse import unquote

from veilmark_store.errors import BadInput

_SPELLINGS = {
    "s3": ("s3", "s3a", "s3n"),
    "gs": ("gs", "gcs"),
    "az": ("az", "azure"),
    "abfs": ("abfs", "abfss", "wasb", "wasbs"),
}
_SCHEMES = {spelling: scheme for scheme, spellings in _SPELLINGS.items() for spelling in spellings}


def is_remote(location: str) -> bool:
    return "://" in location


def resolve(location: str | os.PathLike[str], folder: Path | None = None) -> str:
    """An absolute path without links, or a bucket URL without a trailing slash."""
    text = os.fspath(location)
    scheme, separator, rest = text.partition("://")
    if "\0" in text:
        raise BadInput("a path cannot hold a NUL character")
    if separator and scheme.lower() != "file":
        if scheme.lower() not in _SCHEMES:
            raise BadInput(f"{scheme}:// is not supported; use a path, s3://, gs:// or az://")
        return f"{_SCHEMES[scheme.lower()]}://{'/'.join(part for part in rest.split('/') if part)}"
    return os.path.realpath(os.path.join(folder or "", os.path.expanduser(unquote(rest) if separator else text)))


def split_url(location: str) -> tuple[str, str]:
    """The URL of a bucket, and the key within it."""
    scheme, _, bucket, *key = location.split("/", 3)
    return f"{scheme}//{bucket}", "".join(key)


def respelled(location: str, like: str) -> str:
    """`location` with its bucket written as `like` writes it, if the two may be in one bucket.

    An Azure URL that names no account is in whichever account the environment names, so it may be in any.
    """
    if not (is_remote(location) and is_remote(like)):
        return location
    (url, key), (other_url, _) = split_url(location), split_url(like)
    (bucket, account), (other_bucket, other_account) = _bucket_and_account(url), _bucket_and_account(other_url)
    if bucket != other_bucket or (account and other_account and account != other_account):
        return location
    return f"{other_url}/{key}" if key else other_url


def _bucket_and_account(url: str) -> tuple[str, str]:
    """What obstore takes from a bucket's URL. It ignores a port, and outside Azure a user's name."""
    scheme, _, authority = url.lower().partition("://")
    user, _, host = authority.rpartition("@")
    host = host.partition(":")[0]
    if scheme not in ("az", "abfs"):
        return f"{scheme}://{host}", ""
    return (f"az://{user.partition(':')[0]}", host.partition(".")[0]) if user else (f"az://{host}", "")
