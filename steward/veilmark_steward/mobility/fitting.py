"""Estimating a classification from the whole panel. This is the step that the guarantee does not cover."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from veilmark_engine.akm.arrays import Codes, Mask, Sparse, Tally, compact
from veilmark_engine.akm.controls import Controls, Factor
from veilmark_engine.akm.decomposition import Equations
from veilmark_engine.akm.network import Network, among, connected_employers, laplacian_of
from veilmark_engine.akm.transitions import cut_points, deciles, match_effects
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.classification import Classification, Model, WageParts, effects_by_code
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel, Part
from veilmark_store.errors import BadData

Fit = tuple[dict[int, float | None], dict[str, float], Floats]  # year effects, β, and effects by employer


def classify(panel: Panel, options: Options, supplied: "pd.Series[float] | None", notice: Notice) -> Classification:
    """Fit the model, or only its time-varying part where the employer effects are `supplied`, and cut the deciles."""
    if supplied is None:
        year_effects, beta, effects = _fit_all(panel, options, notice)
    else:
        year_effects, beta, effects = _fit_given(panel, options, effects_by_code(supplied, panel))
    classified = np.isfinite(effects)
    cuts, zeros = match_cuts(WageParts(panel, year_effects, beta, effects))
    if np.count_nonzero(cuts == 0) > 1:
        notice(
            f"{zeros:.0%} of match effects are exactly zero, as for every worker with one employer. "
            f"They all go to decile {deciles(np.zeros(1), cuts)[0]}, and the deciles beside it may stay empty."
        )
    model = Model(
        year_effects=year_effects,
        beta=beta,
        employer_cuts=tuple(cut_points(effects[classified])),
        match_cuts=tuple(cuts),
    )
    return Classification(model, pd.Series(effects[classified], panel.employers[classified]))


def match_cuts(wages: WageParts) -> tuple[Floats, float]:
    """The cut points of the match effects, and the share of those effects that are zero. With none, all cuts are 0."""
    tally = Tally()  # the effects are rounded, so few are distinct
    for part in wages.panel:
        matches = match_effects(part.worker, part.employer, wages.net_wage(part))[0]
        tally.add(matches[np.isfinite(matches)])
    matches, counts = tally.totals()
    if len(matches) == 0:
        return np.zeros(9), 1.0
    return cut_points(matches, counts), float(counts[matches == 0].sum() / counts.sum())


def _fit_all(panel: Panel, options: Options, notice: Notice) -> Fit:
    rows = panel.rows_of_employer
    if outside := rows[~panel.eligible].sum():
        notice(f"Job-years with no employer, or at a plant under the minimum size: {outside:,} of {rows.sum():,}.")
    connected, laplacian = _connected_set(panel, notice)
    position = np.cumsum(connected, dtype=np.int32) - 1

    def parts() -> Iterator[Part]:
        return (replace(part, employer=position[part.employer]) for part in _with_wages(panel, connected))

    year_effects, beta, fitted = _fit(parts, laplacian, panel.years, options)
    return year_effects, beta, np.where(connected, fitted[position], np.nan)


def _connected_set(panel: Panel, notice: Notice) -> tuple[Mask, Sparse]:
    """A mask of the employers in the largest connected set, and their Laplacian."""
    rows, movers = np.zeros(len(panel.employers)), []
    for part in _with_wages(panel, panel.eligible):
        network = Network(compact(part.worker)[0], part.employer)
        rows[: network.employers] += network.jobs.sum(axis=0)
        movers.append(network.jobs[network.movers])
        movers[-1].resize(len(network.movers), len(rows))
    _check_some_are_left(total := int(rows.sum()))
    jobs = sparse.vstack(movers, format="csr")
    del movers
    laplacian = laplacian_of(jobs)
    del jobs
    connected = connected_employers(laplacian, rows)
    if outside := int(rows[~connected].sum()):
        notice(f"Job-years outside the largest connected set: {outside:,} of {total:,}.")
    return connected, among(laplacian, np.flatnonzero(connected))


def _fit_given(panel: Panel, options: Options, effects: Floats) -> Fit:
    """Fit the rest of the model to given employer effects, by subtracting them and treating all employers as one."""

    def parts() -> Iterator[Part]:
        for part in _with_wages(panel, np.isfinite(effects)):
            yield replace(part, log_wage=part.log_wage - effects[part.employer], employer=np.zeros_like(part.employer))

    return (*_fit(parts, sparse.csr_array((1, 1)), panel.years, options)[:2], effects)


def _fit(parts: Callable[[], Iterator[Part]], laplacian: Sparse, years: tuple[int, ...], options: Options) -> Fit:
    """Fit all the rows of `parts`, whose employers are those of `laplacian`."""
    rows = sum((np.bincount(part.year, minlength=len(years)) for part in parts()), np.zeros(len(years), dtype=int))
    _check_some_are_left(int(rows.sum()))
    present, level = np.flatnonzero(rows), np.cumsum(rows > 0, dtype=np.int32) - 1

    def controls(year: Codes, covariates: dict[str, Floats]) -> Controls:
        return Controls([Factor(options.year, level[year], len(present))], dict(covariates))

    columns = controls(present[:0], dict.fromkeys(options.covariates, np.zeros(0)))
    equations = Equations(laplacian.shape[0], int(rows.sum()), columns.names)
    for part in parts():
        employer, employers = compact(part.employer)
        network = Network(compact(part.worker)[0], employer)
        equations.add(network, part.log_wage, controls(part.year, part.covariates), employers)
    coefficients, effects = equations.solve(laplacian)
    (by_year,), slopes = columns.split(coefficients)
    fitted = {years[position]: float(effect) for position, effect in zip(present, by_year, strict=True)}
    beta = dict(zip(options.covariates, slopes.tolist(), strict=True))
    return {year: fitted.get(year) for year in years}, beta, effects


def _with_wages(panel: Panel, employers: Mask) -> Iterator[Part]:
    """The parts, with only their rows that have a usable wage at these employers."""
    return (part.take(rows) for part in panel if (rows := employers[part.employer] & np.isfinite(part.log_wage)).any())


def _check_some_are_left(rows: int) -> None:
    if rows == 0:
        raise BadData("No job-year is left to fit: each lacks a wage, a covariate or an employer that is large enough.")
