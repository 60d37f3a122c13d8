"""A public list of codes that a statistic names, such as the nodes of a network."""

from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from veilmark_store.locations import resolve
from veilmark_store.spec.fields import Keys, Section

MAX_CODES = 1_000_000


class PublicList(Section):
    """A spec gives the codes, or the `path` of a CSV file. A plan holds the codes that the file had at the time."""

    path: str | None = None
    codes: Keys | None = None
    groups: tuple[str, ...] = ()  # one for each code, or none

    @model_validator(mode="before")
    @classmethod
    def _from_path_or_codes(cls, given: Any) -> Any:
        return given if isinstance(given, dict | PublicList) else {"path" if isinstance(given, str) else "codes": given}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.path and not self.codes:
            raise ValueError("name a CSV file that has a column called code, or give a list of codes")
        if self.size > MAX_CODES:
            raise ValueError(f"the limit is {MAX_CODES:,} codes")
        if "" in (self.codes or ()):
            raise ValueError("a code cannot be empty")
        if self.groups and len(self.groups) != self.size:
            raise ValueError("give one group for each code")
        return self

    @property
    def size(self) -> int:
        """The number of codes, which is 0 until a file has been read."""
        return len(self.codes or ())

    def located(self, folder: Path) -> "PublicList":
        """The list with its path made absolute, from the spec's folder."""
        return PublicList(path=resolve(self.path, folder)) if self.path else self

    def setting(self) -> "PublicList":
        """What two specs must share to get the same answer. As with a region map, a file's content is no part of it."""
        return PublicList(path="-") if self.path else self
