"""Placing readers' own figures among published quantiles. It reads only what was published, so it costs no ε."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from veilmark_store.errors import BadInput
from veilmark_store.published import Published
from veilmark_store.published_regions import Region
from veilmark_store.spec.fields import canonical, folded
from veilmark_store.spec.regions import FINEST

if TYPE_CHECKING:
    import pyarrow as pa

    from veilmark_engine.quantiles.rank_lookup import Ranks
    from veilmark_engine.weights import Floats, Ints

# What a rank rests on.
OWN, ESTIMATED, STAND_INS, WITHHELD = "region", "estimated", "all_regions", "withheld"


def quantile_statistic(published: Published, given: str | None) -> str:
    """That statistic if it has quantiles, or else the run's only one that has."""
    choices = [name for name, kind in published.manifest.statistics.items() if kind == "quantiles"]
    if not choices or given not in (None, *choices):
        raise BadInput(f"placing needs a statistic of quantiles; {published.run} has {', '.join(choices) or 'none'}")
    if given is None and len(choices) > 1:
        raise BadInput(f"choose a --statistic: {', '.join(choices)}")
    return given or choices[0]


def range_note(published: Published, statistic: str) -> str:
    """What the 90% range of a rank allows for."""
    manifest = published.manifest
    if not manifest.weighted:
        return "The range allows for the noise, and for what the published quantiles leave open."
    if any(
        each.statistic == statistic and each.calibration and any(each.calibration.gap) for each in manifest.accuracy
    ):
        return "The range allows for the noise, and for the estimated effect of counting large units for less."
    return "Large units count for less in these ranks. The range allows for the noise, but not for that."


class PublishedQuantiles:
    """One tier's rows of a quantile statistic, for some or all regions. A *group* is a region and a breakdown."""

    def __init__(self, table: "pa.Table") -> None:
        import numpy as np

        from veilmark_engine.quantiles.rank_lookup import BoxPlots

        quantiles, names = table["quantile"].unique().to_numpy(), table.column_names
        status = table["status"].to_numpy().reshape(-1, len(quantiles))

        def column(name: str) -> "Floats":
            values = table[name].to_numpy().astype(float) if name in names else np.full(len(table), np.nan)
            return np.asarray(values.reshape(status.shape))

        # Stand-ins need not be in order with a region's own figures, so the two are never mixed.
        own, stand_ins = (status == "ok") | (status == ESTIMATED), status == STAND_INS
        values = np.where(np.where(own.any(axis=1, keepdims=True), own, stand_ins), column("value"), np.nan)
        self._plots = BoxPlots(quantiles, values, column("margin"), column("low"), column("high"))
        holds = [(status == ESTIMATED).any(axis=1), own.any(axis=1), stand_ins.any(axis=1)]
        self.bases = np.select(holds, [ESTIMATED, OWN, STAND_INS], WITHHELD)  # for each group

        firsts = table.take(np.arange(0, len(table), len(quantiles))).to_pydict()
        self.by = [name for name in names[: names.index("quantile")] if name not in ("region", "epsilon", "level")]
        self._labels = {name: dict.fromkeys(firsts[name]) for name in self.by}
        regions = map(Region, firsts.get("level", [FINEST] * len(status)), firsts["region"])
        keys = zip(regions, *(firsts[name] for name in self.by), strict=True)
        self._groups = {key: group for group, key in enumerate(keys)}

    def breakdown(self, typed: Mapping[str, object]) -> tuple[str, ...]:
        """The categories that a reader means, given one for each column of `by`."""
        given = {folded(name): canonical(value) for name, value in typed.items()}
        if set(given) != set(map(folded, self.by)):
            wanted = f"by {' and '.join(self.by)}, so give a category of each" if self.by else "by nothing"
            raise BadInput(f"this statistic is broken down {wanted}")
        return tuple(self._label(name, given[folded(name)]) for name in self.by)

    def _label(self, column: str, typed: str) -> str:
        labels = self._labels[column]
        alike = [typed] if typed in labels else [label for label in labels if folded(label) == folded(typed)]
        if len(alike) != 1:
            raise BadInput(f"{column} has no category {typed[:100]!r}; it has {', '.join(list(labels)[:20])}")
        return str(alike[0])

    def group(self, region: Region, breakdown: Sequence[str]) -> int:
        return self._groups[(region, *breakdown)]

    def place(self, groups: "Ints", figures: "Floats") -> "Ranks":
        from veilmark_engine.quantiles.rank_lookup import place

        return place(self._plots, groups, figures)
