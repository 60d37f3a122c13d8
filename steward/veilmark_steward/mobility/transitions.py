"""The rows that a release counts. Given the classification, each worker's depend on that worker's job-years alone."""

import hashlib

import numpy as np
import pyarrow as pa

from veilmark_engine.akm.arrays import Codes, Mask
from veilmark_engine.akm.transitions import NOT_EMPLOYED, deciles, match_effects, new_jobs
from veilmark_steward.mobility.classification import Classification, WageParts
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel


def find_transitions(
    panel: Panel, parts: WageParts, classification: Classification, options: Options, notice: Notice
) -> pa.Table:
    """A row per new job: worker, year, origin (0 for non-employment), destination, match, and region if asked for."""
    rows, before = new_jobs(panel.worker, panel.year, panel.employer)
    effects, match = match_effects(panel.worker, panel.employer, parts.net_wage)
    match_effect = effects[match[rows]]

    # Someone who leaves an unclassified employer was employed, so the move has no origin to be counted under.
    known = np.isfinite(match_effect) & ((before == NOT_EMPLOYED) | np.isfinite(parts.employer_effect)[before])
    if unknown := len(rows) - np.count_nonzero(known):
        notice(f"New jobs left out for an unclassified employer or no usable wage: {unknown:,} of {len(rows):,}.")
    if options.sample < 1:
        known &= _sampled(panel.workers, panel.worker[rows], options.sample)
    rows, before, match_effect = rows[known], before[known], match_effect[known]

    decile = deciles(parts.employer_effect, np.array(classification.model.employer_cuts)).astype(np.int8)
    columns = {
        "worker": panel.workers.take(panel.worker[rows]),
        "year": np.array(panel.years)[panel.year[rows]],
        "origin": np.where(before == NOT_EMPLOYED, 0, decile[before]),
        "destination": decile[panel.employer[rows]],
        "match": deciles(match_effect, np.array(classification.model.match_cuts)).astype(np.int8),
    }
    if panel.region is not None and panel.regions is not None:
        columns["region"] = panel.regions.take(panel.region[rows])
    return pa.table(columns)


def _sampled(names: pa.Array, worker: Codes, share: float) -> Mask:
    """Each worker's hashed id decides, so a refit takes the same workers. No privacy is claimed for the sampling."""
    workers, position = np.unique(worker, return_inverse=True)
    hashes = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names.take(workers).to_pylist())
    return np.asarray((np.frombuffer(hashes, dtype=">u8") / 2**64 < share)[position])
