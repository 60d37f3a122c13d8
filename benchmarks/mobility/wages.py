"""Private classes, histories and the employers' table, each from `veilmark mobility` and a run of its spec."""

import numpy as np
import pandas as pd

import veilmark
from benchmarks.mobility.panels import with_previous
from tests.support.panels import class_variances


def private_classes(panel, folder, epsilon):
    outcome, warned = panel.release(folder, epsilon, listed=True, classify="private")
    effects = pd.read_parquet(folder / "fit/classification/employers.parquet").set_index("employer").employer_effect
    covariance = np.cov(panel.effects, effects[panel.effects.index], aweights=panel.employment[panel.effects.index])
    plain = _new_jobs(panel, panel.deciles(panel.effects))
    shuffled = pd.Series(np.random.default_rng(0).permutation(len(panel.effects)), panel.effects.index)
    return {
        "correlation": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        "TV": _distance(_published(outcome), plain),
        "TV of random classes": _distance(_new_jobs(panel, panel.deciles(shuffled)), plain),
        "warned": warned,
    }


def histories(panel, folder, epsilon, classify):
    outcome, warned = panel.release(folder, epsilon, listed=classify == "private", classify=classify, histories=True)
    classes = pd.read_parquet(folder / "fit/classification/employers.parquet").set_index("employer").employer_decile
    real = panel.rows.assign(employer_class=panel.rows.employer.map(classes)).dropna().astype({"employer_class": int})
    synthetic = veilmark.run(outcome.spec).table("histories.rows").rename(columns={"job": "employer"})
    (variances, durations, changes), plain = _summary(synthetic), _summary(real)
    errors = 100 * np.abs(variances / plain[0] - 1)
    return {
        **dict(zip(("workers %", "classes %", "covariance %", "residual %"), errors, strict=True)),
        "TV of durations": _distance(durations, plain[1]),
        "RMS of wage changes": np.sqrt(((changes - plain[2]) ** 2).mean()),
        "warned": warned,
    }


def protected_employers(panel, folder, epsilon):
    outcome, warned = panel.release(folder, epsilon, protect="employers")
    plain = _new_jobs(panel, panel.deciles(panel.rows.groupby("employer").log_wage.mean())).drop(0, errors="ignore")
    published = _published(outcome)
    return {
        "TV": _distance(published, plain),
        "TV of a uniform table": _distance(published * 0 + 1, plain),
        "warned": warned,
    }


def _summary(rows):
    rows = with_previous(rows)
    moves = rows.assign(origin=rows.employer_class.shift(), change=rows.log_wage.diff())[rows.follows & rows.new]
    durations = rows.new.cumsum().value_counts().value_counts()
    return class_variances(rows), durations, moves.groupby(["origin", "employer_class"]).change.mean()


def _new_jobs(panel, classes):
    rows = with_previous(panel.rows).assign(destination=panel.rows.employer.map(classes))
    rows["origin"] = rows.destination.shift().where(rows.follows, 0)
    return rows[rows.new & (rows.step > 1)].groupby(["origin", "destination"]).size()


def _published(outcome):
    table = veilmark.run(outcome.spec).table("transitions").astype({"origin": float, "destination": float})
    return table.set_index(["origin", "destination"])["count"].clip(lower=0)


def _distance(first, second):
    """The total-variation distance between two tables' shares."""
    return (first / first.sum()).sub(second / second.sum(), fill_value=0).abs().sum() / 2
