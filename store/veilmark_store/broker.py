"""Connecting to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis

from veilmark_store.errors import BadInput, Unavailable


def connect(url: str) -> redis.Redis:
    """A Redis client for the URL. It connects on first use."""
    try:
        if urlsplit(url).scheme not in ("redis", "rediss"):
            raise ValueError(url)
        return redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5)
    except ValueError:
        raise BadInput("the broker must be a URL such as redis://localhost:6379/0") from None


@contextmanager
def reaching_broker(*others: type[Exception]) -> Iterator[None]:
    """Turn Redis's errors, and those of the `others` types, into `Unavailable`."""
    failures: tuple[type[Exception], ...] = (redis.RedisError, *others)
    try:
        yield
    except failures as error:
        raise Unavailable(f"cannot use the broker: {error}") from error
