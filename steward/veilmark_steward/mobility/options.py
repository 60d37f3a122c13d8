"""What the steward asks of `veilmark mobility`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
    employers: str | None = None  # the public list
    nodes: str | None = None
    node_groups: str | None = None
    classify: Literal["frozen", "private"] = "frozen"
    protect: Literal["workers", "employers"] = "workers"
    unit_ids: Literal["numbers", "text"] | None = None  # as in a spec
    histories: bool = False
    allow_small: bool = False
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
        self._check_combination()

    def _check_combination(self) -> None:
        if not self.employers and (self.nodes or self.node_groups):
            raise BadInput("--nodes and --node-groups name columns of a list of employers: give it with --employers.")
        if self.buys_classes and not self.employers:
            raise BadInput("--classify private needs a public list of the employers: give it with --employers.")
        if self.buys_classes and self.region and not self.regions:
            raise BadInput("--classify private cannot draft the regions from the data: list them with --regions.")
        of_the_fit = {
            "--covariate": self.covariates,
            "--classification": self.classification,
            "--min-plant-size": self.min_plant_size > 1,
        }
        of_the_table = {"--region": self.region, "--sample": self.sample < 1}
        rules: list[tuple[bool, str, Mapping[str, object]]] = [
            (self.buys_classes, "--classify private", of_the_fit),
            (
                self.protects_employers,
                "--protect employers",
                {**of_the_fit, **of_the_table, "--histories": self.histories},
            ),
            (self.histories, "--histories", {**of_the_table, "--max-weight": self.max_weight is not None}),
        ]
        for applies, choice, others in rules:
            for flag in (flag for flag, given in others.items() if applies and given):
                raise BadInput(f"{choice} cannot be combined with {flag}.")

    @property
    def protects_employers(self) -> bool:
        return self.protect == "employers"

    @property
    def buys_classes(self) -> bool:
        """Whether the command itself is charged. Protected employers are classed within their release."""
        return self.classify == "private" and not self.protects_employers

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys([self.worker, *self.employer, *([self.region] if self.region else [])]))

    @property
    def numbers(self) -> list[str]:
        return list(dict.fromkeys([self.year, self.wage, *self.covariates, *([self.hours] if self.hours else [])]))


def _folded(*names: str) -> set[str]:
    return {name.strip().casefold() for name in names}
