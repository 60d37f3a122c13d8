"""A run's name, and its places in the store."""

from dataclasses import dataclass
from typing import Self

from veilmark_store.errors import BadInput
from veilmark_store.spec.fields import NAME_RULE, is_name

MAX_REVISION = 9999


@dataclass(frozen=True, order=True)
class RunId:
    release: str
    period: str
    revision: int = 1

    def __post_init__(self) -> None:
        check_names(self.release, self.period)
        if type(self.revision) is not int or not 1 <= self.revision <= MAX_REVISION:
            raise BadInput(f"a revision is a whole number from 1 to {MAX_REVISION}")

    @classmethod
    def parse(cls, text: str) -> Self:
        match text.split("/"):
            case [release, period, revision] if revision.isdecimal():
                return cls(release, period, int(revision))
        raise BadInput(f"the store has a folder {text!r} that is no run's; move it elsewhere")

    def __str__(self) -> str:
        return f"{self.release}/{self.period}/{self.revision}"

    @property
    def records(self) -> str:
        return f"runs/{self}"

    @property
    def scratch(self) -> str:
        return f"private/runs/{self}"

    @property
    def published(self) -> str:
        return f"releases/{self}"

    @property
    def manifest(self) -> str:
        return f"{self.published}/manifest.json"


def check_names(*names: str) -> None:
    for name in names:
        if not is_name(name):
            raise BadInput(f"{name[:100]!r} cannot name a release or a period: {NAME_RULE}")
