"""Paths and URLs, in one spelling each."""

import os
from pathlib import Path
from urllib.parse import unquote

from veilmark_store.errors import BadInput

_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs", "az": "az", "azure": "az", "abfs": "abfs", "abfss": "abfs"}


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
