"""Generated panels of job-years, with known effects."""

import numpy as np
import pandas as pd


def job_years(workers=4000, employers=60, years=6, seed=0):
    """Workers with high effects go to employers with high effects. Employer 0 is by far the largest."""
    rng = np.random.Generator(np.random.PCG64(seed))
    effects, talent = rng.normal(0, 0.25, employers), rng.normal(0, 0.4, workers)
    sizes = np.append(employers / 4, rng.lognormal(0, 0.5, employers - 1))
    employed = rng.random((workers, years)) < 0.88
    worker, year = np.nonzero(employed)
    starts = (np.diff(worker, prepend=-1) != 0) | (np.diff(year, prepend=0) != 1) | (rng.random(len(year)) < 0.15)
    job = np.cumsum(starts) - 1
    pull = 4 * talent[worker[starts], None] * effects + np.log(sizes)
    employer = np.argmax(pull + rng.gumbel(size=pull.shape), axis=1)[job]
    luck = rng.normal(0, 0.1, job[-1] + 1)[job] + rng.normal(0, 0.08, len(job))
    wage = 3 + 0.02 * year + talent[worker] + effects[employer] + luck
    columns = {"worker": worker, "year": 2010 + year, "employer": employer, "log_wage": wage}
    return pd.DataFrame(columns | {"effect": effects[employer]})


def class_variances(rows, classes="employer_class"):
    """The variances of worker and class effects, twice their covariance, and the residual's, by least squares."""
    dummies = pd.get_dummies(rows[classes], drop_first=True, dtype=float)
    within = (dummies - dummies.groupby(rows.worker).transform("mean")).to_numpy()
    effect = dummies @ np.linalg.lstsq(within.T @ within, within.T @ rows.log_wage.to_numpy())[0]
    own = (rows.log_wage - effect).groupby(rows.worker).transform("mean")
    return np.array([own.var(), effect.var(), 2 * own.cov(effect), (rows.log_wage - own - effect).var()])
