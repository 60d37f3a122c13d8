"""What Veilmark asks of a store."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from veilmark_store.errors import VeilmarkError


class Objects(ABC):
    """Objects that are created once and never change. A failure to reach them raises `Unavailable`."""

    url: str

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
        return [self.read(key) for key in keys]

    def settle(self, key: str, data: bytes) -> bytes:
        """Offer `data`, and return what the key holds: the first offer wins."""
        return data if self.create(key, data) else self.read(key)


def checked(key: str) -> str:
    if any(part in ("", ".", "..") for part in key.split("/")) or "\\" in key:
        raise VeilmarkError(f"{key!r} is not a key of the store")
    return key


def is_foreign(key: str) -> bool:
    """Whether a listing should pass over this key: a hidden name, or what Hadoop or Windows leaves for a folder."""
    return "/." in f"/{key}" or key.endswith(("_$folder$", "Thumbs.db", "desktop.ini"))
