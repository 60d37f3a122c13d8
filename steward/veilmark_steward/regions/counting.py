"""Counts per code from the confidential dataset, bought by an ordinary charged run."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from veilmark_engine import noise
from veilmark_engine.errors import BadInput
from veilmark_engine.regions.denoise import denoise
from veilmark_steward.regions import grouping
from veilmark_steward.regions.sizing import box_plots, greatest_need, least_max_weight
from veilmark_store.errors import Conflict
from veilmark_store.periods import period_label
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release, parse_spec
from veilmark_store.spec.fields import decimal_text

_STATISTIC = "count"


@dataclass(frozen=True, kw_only=True)
class CountRun:
    spec: Path
    epsilon: str
    per: str | None = None
    period: str | None = None
    revision: int = 1
    reason: str | None = None
    store: str | None = None


@dataclass(frozen=True)
class NoisyCounts:
    release: str
    epsilon: str
    deviation: float
    counts: "pd.Series[float]"  # by the rows of the places, with the noise on empty codes taken out


def count_privately(places: pd.DataFrame, request: CountRun, within_state: bool) -> NoisyCounts:
    """Run, or find again, the release that counts every code. All that follows it is post-processing."""
    from veilmark_steward.run.driving import LedgerNotice, drive
    from veilmark_steward.run.stores import release_and_store

    points = grouping.points_of(places, grouping.zones(places, within_state))
    # The store is the spec's own, so that the counts are charged to the ledger that its runs use.
    original, objects = release_and_store(request.spec, request.store)
    release = count_release(original, places["code"].tolist(), request)
    run = RunId(release.name, period_label(release, request.period), request.revision)
    published, _ = drive(objects, release, run, LedgerNotice(objects.url), reason=request.reason)
    noisy = (
        published.table(_STATISTIC).to_pandas(use_threads=False).set_index("region")["count"].reindex(places["code"])
    )
    if noisy.isna().any():
        raise Conflict(f"{release.name} was run for this period with other codes; count again with --revision")

    (epsilon,), (statistic,) = release.epsilon, release.statistics
    deviation = noise.deviation(statistic.max_weight, release.budget_for(epsilon, statistic))
    counts = pd.Series(denoise(points, noisy.to_numpy(dtype=float), deviation), index=places.index)
    return NoisyCounts(release.name, decimal_text(epsilon), deviation, counts)


def count_release(release: Release, codes: list[str], request: CountRun) -> Release:
    """The same dataset, window and filters, with each public code as a region and one count as the statistic."""
    if release.regions is None or release.regions.column is None:
        raise BadInput(f"{request.spec} needs a [regions] table whose column holds the codes")
    content = release.model_dump(mode="json", include={"window", "period", "where", "dataset"}, exclude_none=True)
    count: dict[str, object] = {"name": _STATISTIC, "kind": "count", "per": request.per}
    count["max_weight"] = least_max_weight(release) if request.per else 1
    if box_plots(release):
        count["where"] = greatest_need(release).statistic.model_dump(mode="json")["where"]
    content |= {
        "name": f"{release.name[:73]}-counts",
        "epsilon": request.epsilon,
        "regions": {"column": release.regions.column, "values": codes},
        "statistic": [count],
    }
    return parse_spec(content, request.spec.absolute().parent, "the run that counts the codes")
