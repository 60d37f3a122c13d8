"""A numbered, hash-chained sequence of create-only objects. Only one writer can create a number, so none locks."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import Field

from veilmark_store.errors import VeilmarkError
from veilmark_store.objects import Objects
from veilmark_store.records import Record, digest, now

# Each full hundred of links is also stored as one object, so that a long chain opens in few reads.
PACK = 100


class Link(Record):
    number: int = 0
    previous: str = ""  # the SHA-256 of the link before
    writer: str = ""  # tells a writer whose reply was lost that the link is its own
    at: datetime = Field(default_factory=now)


L = TypeVar("L", bound=Link)


class Chain(Generic[L]):
    """One reader's view of a chain. It is not safe to share between threads."""

    def __init__(self, objects: Objects, folder: str, link_type: type[L]) -> None:
        self._objects, self._folder, self._link_type = objects, folder, link_type
        self._stored: list[bytes] = []
        self.links: list[L] = []

    def refresh(self, *, use_packs: bool = True) -> None:
        """Read what is new. A gap or a broken hash is an error, since it could hide spending."""
        if use_packs and not self.links:
            for pack in self._objects.read_many(self._objects.keys(f"{self._folder}/packs")):
                self._check_and_add(pack.split(b"\n"))
        later = self._objects.keys(self._folder, after=self.key(len(self.links)))
        numbers = (key.removeprefix(f"{self._folder}/").removesuffix(".json") for key in later)
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        # Every number up to the last is read, as a listing may miss a link that is being written.
        self._check_and_add(
            self._objects.read_many([self.key(number) for number in range(len(self.links) + 1, last + 1)])
        )

    def extend(self, decide: Callable[[], L | None]) -> bool:
        """Append the link, if any, that `decide` makes from the chain; ask again if another writer wins."""
        writer = secrets.token_hex(8)
        self.refresh()
        while (link := decide()) is not None:
            number = len(self.links) + 1
            placed = link.model_copy(update={"number": number, "previous": self.hash(number - 1), "writer": writer})
            data = placed.encode()
            self._link_type.model_validate_json(data)  # a link that could not be read back would end the chain
            self._check_and_add([self._objects.settle(self.key(number), data)])
            if self.links[-1].writer == writer:
                self._write_packs()
                return True
            self.refresh()
        return False

    def read(self, number: int) -> L:
        """Read one link, without checking the chain that leads to it."""
        return self._link_type.decode(self._objects.read(self.key(number)), self.key(number))

    def key(self, number: int) -> str:
        return f"{self._folder}/{number:09}.json"

    def hash(self, number: int) -> str:
        return digest(self._stored[number - 1]) if number else ""

    def _check_and_add(self, stored: list[bytes]) -> None:
        for data in stored:
            number = len(self.links) + 1
            link = self._link_type.decode(data, self.key(number))
            if (link.number, link.previous) != (number, self.hash(number - 1)):
                raise VeilmarkError(f"the hash chain breaks at {self.key(number)}; restore it from a backup")
            self._stored.append(data)
            self.links.append(link)

    def _write_packs(self) -> None:
        if len(self.links) < PACK:
            return
        packed = len(self._objects.keys(f"{self._folder}/packs")) * PACK
        for end in range(packed + PACK, len(self.links) + 1, PACK):
            self._objects.create(f"{self._folder}/packs/{end:09}.jsonl", b"\n".join(self._stored[end - PACK : end]))
