"""Estimating a classification from the whole panel. This is the step that the guarantee does not cover."""

import numpy as np
import pandas as pd

from veilmark_engine.akm.arrays import Codes, Subset, compact
from veilmark_engine.akm.controls import Controls, Factor
from veilmark_engine.akm.decomposition import decompose
from veilmark_engine.akm.network import Network
from veilmark_engine.akm.transitions import cut_points, deciles, match_effects
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.classification import Classification, Model, WageParts, effects_by_code
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_store.errors import BadData

Fit = tuple[dict[int, float | None], dict[str, float], Floats]  # year effects, β, and effects by employer


def classify(panel: Panel, options: Options, supplied: "pd.Series[float] | None", notice: Notice) -> Classification:
    """Fit the model, or only its time-varying part where the employer effects are `supplied`, and cut the deciles."""
    if supplied is None:
        year_effects, beta, effects = _fit_all(panel, options, notice)
    else:
        year_effects, beta, effects = _fit_given(panel, options, effects_by_code(supplied, panel))
    classified = np.isfinite(effects)
    cuts, matches = match_cuts(panel, year_effects, beta, effects)
    if np.count_nonzero(cuts == 0) > 1:
        notice(
            f"{np.mean(matches == 0):.0%} of match effects are exactly zero, as for every worker with one employer. "
            f"They all go to decile {deciles(np.zeros(1), cuts)[0]}, and the deciles beside it may stay empty."
        )
    model = Model(
        year_effects=year_effects,
        beta=beta,
        employer_cuts=tuple(cut_points(effects[classified])),
        match_cuts=tuple(cuts),
    )
    return Classification(model, pd.Series(effects[classified], panel.employers[classified]))


def match_cuts(
    panel: Panel, year_effects: dict[int, float | None], beta: dict[str, float], effects: Floats
) -> tuple[Floats, Floats]:
    """The cut points of the match effects, and the match effects."""
    matches = match_effects(panel.worker, panel.employer, WageParts.of(panel, year_effects, beta, effects).net_wage)[0]
    matches = matches[np.isfinite(matches)]
    return cut_points(matches), matches


def _fit_all(panel: Panel, options: Options, notice: Notice) -> Fit:
    eligible = panel.eligible[panel.employer]
    if outside := len(eligible) - np.count_nonzero(eligible):
        notice(f"Job-years with no employer, or at a plant under the minimum size: {outside:,} of {len(eligible):,}.")
    rows = _usable(np.flatnonzero(eligible & np.isfinite(panel.log_wage)))
    employer, employers = compact(panel.employer[rows])
    network = Network(compact(panel.worker[rows])[0], employer)
    connected = network.largest_connected_set()
    if outside := len(rows) - np.count_nonzero(connected):
        notice(f"Job-years outside the largest connected set: {outside:,} of {len(rows):,}.")
    (network, _, kept), rows = network.restricted(connected), rows[connected]
    year_effects, beta, fitted = _fit(panel, options, rows, network, panel.log_wage[rows])
    effects = np.full(len(panel.employers), np.nan)
    effects[employers[kept]] = fitted
    return year_effects, beta, effects


def _fit_given(panel: Panel, options: Options, effects: Floats) -> Fit:
    """Fit the rest of the model to given employer effects, by subtracting them and treating all employers as one."""
    wage = panel.log_wage - effects[panel.employer]
    rows = _usable(np.flatnonzero(np.isfinite(wage)))
    network = Network(compact(panel.worker[rows])[0], np.zeros(len(rows), dtype=np.int32))
    return (*_fit(panel, options, rows, network, wage[rows])[:2], effects)


def _fit(panel: Panel, options: Options, rows: Codes, network: Network, wage: Floats) -> Fit:
    year, present = compact(panel.year[rows])
    covariates = {name: Subset(values, rows) for name, values in panel.covariates.items()}
    controls = Controls([Factor(options.year, year, len(present))], dict(covariates))
    fit = decompose(network, wage, controls)
    (by_year,), slopes = controls.split(fit.coefficients)
    fitted = {panel.years[position]: float(effect) for position, effect in zip(present, by_year, strict=True)}
    beta = dict(zip(covariates, slopes.tolist(), strict=True))
    return {year: fitted.get(year) for year in panel.years}, beta, fit.employer_effects


def _usable(rows: Codes) -> Codes:
    if len(rows) == 0:
        raise BadData("No job-year is left to fit: each lacks a wage, a covariate or an employer that is large enough.")
    return rows
