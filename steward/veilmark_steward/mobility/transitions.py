"""The rows that a release counts. Given the classification, each worker's depend on that worker's job-years alone."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.akm.arrays import Codes, Mask
from veilmark_engine.akm.transitions import NOT_EMPLOYED, deciles, match_effects, new_jobs
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.classification import WageParts
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_steward.mobility.terms import Terms
from veilmark_store.errors import BadInput


def find_transitions(
    panel: Panel, decile: Codes, options: Options, notice: Notice, matches: tuple[WageParts, Floats] | None = None
) -> Iterator[pa.Table]:
    """A row per new job: worker, year, origin (0 for non-employment), destination, and if asked, match and region.

    `decile` is by employer, with 0 for none. `matches` has the wages and the cut points that give the match deciles.
    """
    found = unknown = 0
    for part in panel:
        rows, before = new_jobs(part.worker, part.year, part.employer)
        match_effect = np.zeros(len(rows))
        if matches:
            effects, match = match_effects(part.worker, part.employer, matches[0].net_wage(part))
            match_effect = effects[match[rows]]

        # Someone who leaves an unclassified employer was employed, so the move has no origin to be counted under.
        known = (decile[part.employer[rows]] > 0) & np.isfinite(match_effect)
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
        if matches:
            columns["match"] = deciles(match_effect, matches[1]).astype(np.int8)
        if part.region is not None and part.regions is not None:
            columns["region"] = part.regions.take(part.region[rows])
        yield pa.table(columns)
    if unknown:
        notice(f"New jobs left out for an unclassified employer or no usable wage: {unknown:,} of {found:,}.")


def count_by_region(transitions: Iterable[pa.Table]) -> Counter[str]:
    """The number of new jobs in each region that has any. Those with no region are under the empty name."""
    jobs: Counter[str] = Counter()
    for table in transitions:
        if "region" in table.column_names:
            jobs.update({each["values"]: each["counts"] for each in pc.value_counts(table["region"]).to_pylist()})
        elif len(table):
            jobs[""] += len(table)
    return jobs


def check_something_counts(jobs: Counter[str], terms: Terms) -> None:
    if not jobs:
        raise BadInput("No job starts after the panel's first year at a classified employer: nothing to publish.")
    found = sorted(set(jobs) - {""})
    if terms.options.region and not any(jobs[region] for region in terms.regions or found):
        examples = ", ".join(found[:10]) or "nothing"
        raise BadInput(f"No new job lies in a listed region. {terms.options.region!r} holds {examples}.")


def regions_of(jobs: Counter[str], terms: Terms, notice: Notice) -> tuple[str, ...]:
    """The public regions, or else those of the new jobs."""
    if not terms.options.region:
        return ()
    regions = terms.regions or tuple(sorted(set(jobs) - {""}))
    if unlisted := jobs.total() - sum(jobs[region] for region in set(regions)):
        notice(f"New jobs in no listed region, which count nowhere: {unlisted:,}.")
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
