"""The frozen classification: all that one worker's transitions take from other workers' rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, ValidationError

from veilmark_engine.akm.arrays import Codes, means, run_starts
from veilmark_engine.akm.decomposition import COMPONENTS, summarize
from veilmark_engine.akm.transitions import deciles
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.options import DECILE, EFFECT, MAX_YEARS, Options
from veilmark_steward.mobility.panel import Panel, Part
from veilmark_store.errors import BadData, BadInput
from veilmark_store.spec.fields import Section
from veilmark_worker.reading import read_columns

MODEL, EMPLOYERS = "model.json", "employers"


def _rising(cuts: tuple[float, ...]) -> tuple[float, ...]:
    if list(cuts) != sorted(cuts):
        raise ValueError("cut points must not decrease")
    return cuts


Cuts = Annotated[tuple[float, ...], Field(min_length=9, max_length=9), AfterValidator(_rising)]


class Model(Section):
    format: Literal[1] = 1
    # None marks a year of the panel in which no row could be fitted.
    year_effects: Annotated[dict[int, float | None], Field(min_length=2, max_length=MAX_YEARS)]
    beta: dict[str, float] = Field(default_factory=dict)
    employer_cuts: Cuts
    match_cuts: Cuts


@dataclass(frozen=True)
class WageParts:
    """A panel's wages under a classification. NaN stands for what it cannot explain."""

    panel: Panel
    year_effects: dict[int, float | None]
    beta: dict[str, float]
    employer_effect: Floats  # by employer

    def net_wage(self, part: Part) -> Floats:
        """By row: the log wage less xβ and the employer effect."""
        # One column at a time: a matrix product could round a row differently as other rows come and go.
        net_wage = part.log_wage - self.employer_effect[part.employer]
        net_wage -= np.array([self.year_effects.get(year) for year in self.panel.years], dtype=float)[part.year]
        for name in sorted(self.beta):
            net_wage -= self.beta[name] * np.nan_to_num(part.covariates[name], posinf=0, neginf=0)
        return net_wage

    def summary(self) -> pd.DataFrame:
        figures = summarize(self._components())
        return pd.DataFrame(figures, pd.Index(COMPONENTS, name="component"), ["mean", "std", *COMPONENTS])

    def counts(self) -> dict[str, int]:
        job_years = workers = movers = 0
        seen = np.zeros(len(self.employer_effect), dtype=bool)
        for part in self.panel:
            rows = np.isfinite(self.net_wage(part))
            worker, employer = part.worker[rows], part.employer[rows]
            job_years += len(worker)
            workers += _distinct(worker)
            movers += _distinct(worker[~run_starts(worker) & run_starts(employer)])
            seen[employer] = True
        return {"job_years": job_years, "workers": workers, "movers": movers, "employers": int(seen.sum())}

    def _components(self) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
        for part in self.panel:
            net_wage = self.net_wage(part)
            rows = np.isfinite(net_wage)
            worker, net_wage = part.worker[rows], net_wage[rows]
            own = means(worker, net_wage)[worker]
            yield part.log_wage[rows], own, self.employer_effect[part.employer[rows]], net_wage - own


@dataclass(frozen=True)
class Classification:
    model: Model
    employer_effects: "pd.Series[float]"  # of the employers that count, by the names in their columns
    bought: "pd.Series[int] | None" = None  # their classes, where a private run published them

    @property
    def years(self) -> tuple[int, ...]:
        return tuple(sorted(self.model.year_effects))

    @property
    def classes(self) -> "pd.Series[int]":
        if self.bought is not None:
            return self.bought
        found = deciles(np.asarray(self.employer_effects), np.array(self.model.employer_cuts))
        return pd.Series(found, self.employer_effects.index)

    def classes_by_code(self, panel: Panel) -> Codes:
        """The class of each of the panel's employers, or 0 if it has none."""
        return np.asarray(self.classes.reindex(panel.employers, fill_value=0), dtype=np.int8)

    def explain(self, panel: Panel) -> WageParts:
        effects = effects_by_code(self.employer_effects, panel)
        return WageParts(panel, self.model.year_effects, self.model.beta, effects)

    def write(self, folder: Path) -> None:
        folder.mkdir()
        (folder / MODEL).write_text(self.model.model_dump_json(indent=2) + "\n", encoding="utf-8")
        employers = self.employer_effects.rename(EFFECT).reset_index()
        employers[DECILE] = self.classes.to_numpy()
        employers.to_parquet(folder / f"{EMPLOYERS}.parquet", index=False)


def effects_by_code(effects: "pd.Series[float]", panel: Panel) -> Floats:
    by_code = np.asarray(effects.reindex(panel.employers), dtype=np.float64)
    if np.isnan(by_code).all():
        raise BadData("The classification has none of the panel's employers. Check that both spell their ids alike.")
    return by_code


def read_classification(folder: Path, options: Options) -> Classification:
    path = folder / MODEL
    try:
        model = Model.model_validate(json.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Name the folder called classification.") from None
    except ValidationError as invalid:
        error_at = invalid.errors()[0]
        where = ".".join(map(str, error_at["loc"]))
        cause = "was written by a newer Veilmark" if where == "format" else f"is invalid: {where}: {error_at['msg']}"
        raise BadInput(f"{path} {cause}") from None
    except ValueError as error:
        raise BadInput(f"{path} is not JSON in UTF-8: {error}") from None
    given = {name.casefold(): name for name in options.covariates}
    if sorted(name.casefold() for name in model.beta) != sorted(given):
        raise BadInput(f"--covariate must name the classification's covariates: {', '.join(model.beta) or 'none'}.")
    tables = [path for kind in ("parquet", "csv") if (path := folder / f"{EMPLOYERS}.{kind}").exists()]
    if len(tables) != 1:
        raise BadInput(f"{folder} must hold one of {EMPLOYERS}.parquet and {EMPLOYERS}.csv.")
    model = model.model_copy(update={"beta": {given[name.casefold()]: value for name, value in model.beta.items()}})
    return Classification(model, read_employer_effects(str(tables[0]), options))


def read_employer_effects(path: str, options: Options) -> "pd.Series[float]":
    frame = read_columns(path, keys=options.employer, numbers=[EFFECT]).to_pandas(use_threads=False)
    if frame.isna().any(axis=None) or not np.isfinite(frame[EFFECT]).all():
        raise BadData(f"{path} has a row with no employer or no finite {EFFECT}.")
    employers = pd.MultiIndex.from_frame(frame[list(options.employer)])
    if employers.has_duplicates:
        repeated = ", ".join(map(str, employers[employers.duplicated()][0]))
        raise BadData(f"{path} lists the employer {repeated} more than once.")
    return pd.Series(frame[EFFECT].to_numpy(dtype=float), employers)


def _distinct(codes: Codes) -> int:
    """How many different ones there are among sorted codes."""
    return int(np.count_nonzero(run_starts(codes)))
