"""What the steward asks of `veilmark mobility`."""

from dataclasses import dataclass, field
from pathlib import Path

from veilmark_store.errors import BadInput
from veilmark_store.spec.dataset import CsvFormat

EFFECT, DECILE = "employer_effect", "employer_decile"
MAX_YEARS = 200


@dataclass(frozen=True, kw_only=True)
class Options:
    data: str
    out: Path
    dataset: str
    worker: str
    employer: tuple[str, ...]  # the plant first
    year: str
    wage: str
    wage_is_log: bool = False
    hours: str | None = None
    covariates: tuple[str, ...] = ()
    region: str | None = None
    regions: tuple[str, ...] = ()
    years: tuple[int, ...] = ()
    min_plant_size: int = 1
    sample: float = 1.0
    match_sd: float = 1.0
    classification: str | None = None
    epsilon: tuple[str, ...] = ()
    budget: str | None = None
    max_weight: int | None = None
    store: str | None = None
    # Where runs are charged when they name no store. None leaves that to the folder.
    default_store: Path | None = None
    csv: CsvFormat = field(default_factory=CsvFormat)

    def __post_init__(self) -> None:
        if not 0 < self.sample <= 1:
            raise BadInput("--sample is a share of the workers: above 0 and at most 1, such as 0.05.")
        if not 0.01 <= self.match_sd <= 100:
            raise BadInput("--match-sd is a public standard deviation of match effects, from 0.01 to 100.")
        if self.regions and self.region is None:
            raise BadInput("--regions lists the values of a column: name it with --region.")
        if self.years and not 2 <= len(self.years) <= MAX_YEARS:
            raise BadInput(f"--years must hold between 2 and {MAX_YEARS} years.")
        for name in {EFFECT, DECILE} & _folded(*self.employer):
            raise BadInput(f"The classification has its own column named {name!r}; rename it in the data.")
        roles = [self.worker, *self.employer, self.year, self.wage, *self.covariates]
        for position, name in enumerate(roles):
            if _folded(name) & _folded(*roles[:position]):
                cause = ", so it is collinear with itself" if name in self.covariates else ""
                raise BadInput(f"The column {name!r} is in the model twice{cause}.")
        for name in _folded(*self.keys) & _folded(*self.numbers):
            raise BadInput(f"The column {name!r} cannot be both an id and a number.")

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys([self.worker, *self.employer, *([self.region] if self.region else [])]))

    @property
    def numbers(self) -> list[str]:
        return list(dict.fromkeys([self.year, self.wage, *self.covariates, *([self.hours] if self.hours else [])]))


def _folded(*names: str) -> set[str]:
    return {name.strip().casefold() for name in names}
