"""`veilmark.akm`: the two-way wage decomposition of a data frame."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veilmark_engine.akm.arrays import Codes, Column, Mask, Subset, compact
from veilmark_engine.akm.controls import Controls, Factor
from veilmark_engine.akm.decomposition import COMPONENTS, decompose, summarize
from veilmark_engine.akm.network import Network, leave_one_out_set
from veilmark_engine.errors import BadInput
from veilmark_engine.weights import Floats
from veilmark_store.spec.fields import canonical


@dataclass(frozen=True, eq=False)
class WageDecomposition:
    """Exact estimates from confidential rows. Employer effects average zero; worker effects carry the constant."""

    beta: "pd.Series[float]"
    year_effects: "pd.Series[float]"
    worker_effects: "pd.Series[float]"
    employer_effects: "pd.Series[float]"
    residuals: "pd.Series[float]"
    _rows: tuple[Floats, Codes, Codes] = field(repr=False)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The mean, standard deviation and correlations of the log wage and its four parts, over job-years."""
        log_wage, worker, employer = self._rows
        effects = np.asarray(self.worker_effects)[worker], np.asarray(self.employer_effects)[employer]
        figures = summarize([(log_wage, *effects, np.asarray(self.residuals))])
        return pd.DataFrame(figures, index=list(COMPONENTS), columns=["mean", "std", *COMPONENTS])


def akm(
    frame: pd.DataFrame,
    *,
    wage: str,
    worker: str,
    employer: str | Sequence[str],
    covariates: str | Sequence[str] = (),
    year: str | None = None,
    leave_one_out: bool = False,
) -> WageDecomposition:
    """Fit log wage = xβ + worker effect + employer effect + residual on the largest connected set.

    The result is not private: no noise is added, no ledger is kept and nothing is withheld.

    Args:
        frame: One row per job-year.
        wage: The column of log wages.
        worker: The column of worker ids.
        employer: The column of employer ids, or several columns that identify one together.
        covariates: Numeric columns. A column of dtype "category" gets an effect per category but the first.
        year: A column whose values each get an effect.
        leave_one_out: Keep only the rows that stay connected whichever one worker is removed.

    Raises:
        BadInput: For a missing column or value, a collinear covariate, or a panel with no movers.
    """
    employer, covariates = ([names] if isinstance(names, str) else list(names) for names in (employer, covariates))
    years = [] if year is None else [year]
    _check_columns(frame, [wage, worker, *employer, *covariates, *years], employer, [wage, *covariates, *years])
    categorical = [*years, *(name for name in covariates if isinstance(frame[name].dtype, pd.CategoricalDtype))]
    log_wage = _numbers(frame[wage], " The log of a zero wage is not finite: drop the rows that have no pay.")
    numbers: dict[str, Column] = {name: _numbers(frame[name]) for name in covariates if name not in categorical}
    network, workers, employers, kept = _connected_set(frame, worker, employer, leave_one_out)
    rows = slice(None) if kept.all() else kept
    if numbers and rows is kept:
        positions = np.flatnonzero(kept)
        numbers = {name: Subset(values, positions) for name, values in numbers.items()}

    levels = {name: _ids(frame[name].iloc[rows], sort=True) for name in categorical}
    controls = Controls([Factor(name, codes, len(labels)) for name, (codes, labels) in levels.items()], numbers)
    log_wage = log_wage[rows]
    fit = decompose(network, log_wage, controls)

    level_effects, slopes = controls.split(fit.coefficients)
    effects = {name: pd.Series(level_effects[i], levels[name][1]) for i, name in enumerate(levels)}
    year_effects = pd.Series(dtype=float) if year is None else effects.pop(year)
    beta = dict(zip(numbers, slopes, strict=True))
    beta |= {f"{name}={level}": value for name in effects for level, value in effects[name].iloc[1:].items()}
    return WageDecomposition(
        beta=pd.Series(beta, dtype=float, name="beta"),
        year_effects=year_effects.rename("year_effect"),
        worker_effects=pd.Series(fit.worker_effects, workers, name="worker_effect"),
        employer_effects=pd.Series(fit.employer_effects, employers, name="employer_effect"),
        residuals=pd.Series(fit.residuals, frame.index[rows], name="residual", copy=False),
        _rows=(log_wage, network.worker, network.employer),
    )


def _connected_set(
    frame: pd.DataFrame, worker: str, employer: list[str], leave_one_out: bool
) -> tuple[Network, "pd.Index[Any]", "pd.Index[Any]", Mask]:
    """The network to fit, the ids of its workers and employers, and its rows in the frame."""
    (worker_codes, workers), (employer_codes, employers) = _ids(frame[worker]), _joint_ids(frame, employer)
    if leave_one_out:
        kept = leave_one_out_set(worker_codes, employer_codes)
        worker_codes, kept_workers = compact(worker_codes[kept])
        employer_codes, kept_employers = compact(employer_codes[kept])
        return Network(worker_codes, employer_codes), workers[kept_workers], employers[kept_employers], kept
    network = Network(worker_codes, employer_codes)
    kept = network.largest_connected_set()
    if outside := len(kept) - np.count_nonzero(kept):
        warnings.warn(f"{outside:,} of {len(kept):,} rows lie outside the largest connected set.", stacklevel=3)
    network, kept_workers, kept_employers = network.restricted(kept)
    return network, workers[kept_workers], employers[kept_employers], kept


def _check_columns(frame: pd.DataFrame, needed: list[str], employer: list[str], terms: list[str]) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise BadInput(f"akm takes a pandas DataFrame, not a {type(frame).__name__}.")
    if not employer:
        raise BadInput("Name at least one employer column.")
    columns = list(frame.columns)
    for name in needed:
        if columns.count(name) != 1:
            found = "more than one" if name in columns else "no"
            raise BadInput(f"The frame has {found} column {name!r}. It has: {', '.join(map(str, columns))}.")
        if terms.count(name) > 1:
            raise BadInput(f"{name!r} is in the model twice, so it is collinear with itself.")
    if len(frame) == 0:
        raise BadInput("The frame has no rows.")


def _numbers(column: "pd.Series[Any]", advice: str = "") -> Floats:
    try:
        if column.dtype.kind in "mM":
            raise TypeError
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise BadInput(f"{column.name!r} must hold numbers, or be a covariate of dtype 'category'.") from None
    if bad := len(values) - np.count_nonzero(np.isfinite(values)):
        raise BadInput(f"{column.name!r} is missing or infinite in {bad:,} of {len(values):,} rows.{advice}")
    return values


def _ids(column: "pd.Series[Any]", *, sort: bool = False) -> tuple[Codes, "pd.Index[Any]"]:
    """A code for each row, and the id of each code."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        values = column.to_numpy()
        if values.min() >= 0 and values.max() < 4 * len(values):  # a table is several times faster than hashing
            codes, present = compact(values)
            return codes, pd.Index(present, name=column.name)
    codes, ids = pd.factorize(column, sort=sort)
    if missing := np.count_nonzero(codes < 0):
        raise BadInput(f"{column.name!r} is missing in {missing:,} of {len(column):,} rows.")
    if ids.inferred_type.startswith("mixed"):  # 7 and "7" are one id
        merged, ids = pd.factorize(ids.map(lambda key: canonical(str(key))))
        codes = merged[codes]
    return compact(codes)[0], pd.Index(ids, name=column.name)


def _joint_ids(frame: pd.DataFrame, names: list[str]) -> tuple[Codes, "pd.Index[Any]"]:
    """As `_ids`, for an id that is made of several columns."""
    parts = [_ids(frame[name]) for name in names]
    if len(parts) == 1:
        return parts[0]
    codes = parts[0][0]
    for part, ids in parts[1:]:
        codes = pd.factorize(codes.astype(np.int64) * len(ids) + part)[0]
    example = np.empty(codes.max() + 1, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    return codes, pd.MultiIndex.from_arrays([ids[part[example]] for part, ids in parts])
