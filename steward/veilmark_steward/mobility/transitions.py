"""The rows that a release counts. Given the classification, each worker's depend on that worker's job-years alone."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.akm.arrays import Codes, Mask
from veilmark_engine.akm.transitions import NOT_EMPLOYED, deciles, match_effects, new_jobs
from veilmark_steward.mobility.classification import Classification, WageParts
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice
from veilmark_steward.mobility.terms import Terms
from veilmark_store.errors import BadInput


def find_transitions(
    wages: WageParts, classification: Classification, options: Options, notice: Notice
) -> Iterator[pa.Table]:
    """A row per new job: worker, year, origin (0 for non-employment), destination, and if asked, match and region."""
    panel, decile = wages.panel, classification.classes_by_code(wages.panel)
    found = unknown = 0
    for part in panel:
        rows, before = new_jobs(part.worker, part.year, part.employer)
        effects, match = match_effects(part.worker, part.employer, wages.net_wage(part))
        match_effect = effects[match[rows]]

        # Someone who leaves an unclassified employer was employed, so the move has no origin to be counted under.
        known = decile[part.employer[rows]] > 0 if options.buys_classes else np.isfinite(match_effect)
        known &= (before == NOT_EMPLOYED) | (decile[before] > 0)
        found, unknown = found + len(rows), unknown + int(np.count_nonzero(~known))
        if options.sample < 1:
            known &= _sampled(part.workers, part.worker[rows], options.sample)
        rows, before, match_effect = rows[known], before[known], match_effect[known]

        columns = {
            "worker": part.workers.take(part.worker[rows]),
            "year": np.array(panel.years)[part.year[rows]],
            "origin": np.where(before == NOT_EMPLOYED, 0, decile[before]),
            "destination": decile[part.employer[rows]],
        }
        if not options.buys_classes:
            columns["match"] = deciles(match_effect, np.array(classification.model.match_cuts)).astype(np.int8)
        if part.region is not None and part.regions is not None:
            columns["region"] = part.regions.take(part.region[rows])
        yield pa.table(columns)
    if unknown:
        notice(f"New jobs left out for an unclassified employer or no usable wage: {unknown:,} of {found:,}.")


def regions_of(transitions: Iterable[pa.Table], terms: Terms, notice: Notice) -> tuple[str, ...]:
    """The public regions, or else those of the new jobs."""
    if not terms.options.region:
        return ()
    jobs: Counter[str] = Counter()
    for table in transitions:
        jobs.update({each["values"]: each["counts"] for each in pc.value_counts(table["region"]).to_pylist()})
    found = sorted(set(jobs) - {""})
    regions = terms.regions or tuple(found)
    listed = sum(jobs[region] for region in set(regions))
    if listed == 0:
        examples = ", ".join(found[:10]) or "nothing"
        raise BadInput(f"No new job lies in a listed region. {terms.options.region!r} holds {examples}.")
    if listed < jobs.total():
        notice(f"New jobs in no listed region, which count nowhere: {jobs.total() - listed:,}.")
    if not terms.regions:
        notice("Warning: the regions were drafted from the data, unprotected. List them with --regions.")
    return regions


def _sampled(names: pa.Array, worker: Codes, share: float) -> Mask:
    """A mask of the sampled workers' rows. A hash of the id decides, so a refit takes the same workers.

    No privacy is claimed for the sampling.
    """
    workers, position = np.unique(worker, return_inverse=True)
    hashes = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names.take(workers).to_pylist())
    return np.asarray((np.frombuffer(hashes, dtype=">u8") / 2**64 < share)[position])
