"""The operations that every store provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from veilmark_store.errors import VeilmarkError
from veilmark_store.objects.overlap import Item, Result, overlapped


class Objects(ABC):
    """Objects that are created once and never change. A failure to reach them raises `Unavailable`."""

    url: str
    requests_at_once = 1

    @property
    def is_distant(self) -> bool:
        """Whether requests are slow, as a bucket's are, so that it pays to make few and to overlap them."""
        return self.requests_at_once > 1

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Store `data` whole and durably, unless the key exists.

        False may also follow this caller's own write whose reply was lost, so read back where that matters.
        """

    @abstractmethod
    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        """The object or a range of its bytes, or None if there is none."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def keys(self, folder: str, after: str = "") -> list[str]:
        """Every key below `folder` that sorts after `after`, in order."""

    @abstractmethod
    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly in `folder`, in order."""

    @abstractmethod
    def sweep(self, folder: str) -> None:
        """Delete everything below `folder`."""

    def read(self, key: str, span: tuple[int, int] | None = None) -> bytes:
        data = self.get(key, span)
        if data is None:
            raise VeilmarkError(f"{key} is missing from the store")
        return data

    def read_many(self, keys: Sequence[str]) -> list[bytes]:
        return list(self.each(self.read, keys))

    def each(self, request: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """As `map`, for a function that uses this store. The calls overlap where that saves time."""
        return overlapped(request, items, self.requests_at_once)

    def together(self, *requests: Callable[[], Result]) -> list[Result]:
        """Make requests whose order does not matter, at once where that saves time, and return their results."""
        return list(self.each(lambda request: request(), requests))

    def settle(self, key: str, data: bytes) -> bytes:
        """Store `data` unless the key exists, and return what the key then holds."""
        return data if self.create(key, data) else self.read(key)


def checked(key: str) -> str:
    """Return the key, or raise if it could lead outside the store."""
    if any(part in ("", ".", "..") for part in key.split("/")) or "\\" in key:
        raise VeilmarkError(f"{key!r} is not a key of the store")
    return key


def is_foreign(key: str) -> bool:
    """Whether a listing should pass over this key: a hidden name, or what Hadoop or Windows leaves for a folder."""
    return "/." in f"/{key}" or key.endswith(("_$folder$", "Thumbs.db", "desktop.ini"))
