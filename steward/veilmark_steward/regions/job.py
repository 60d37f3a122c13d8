"""One use of `veilmark regions`, from its options to its files and its summary."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from veilmark_engine.errors import BadInput
from veilmark_steward.regions import grouping, outputs, sizing
from veilmark_steward.regions.counting import CountRun, NoisyCounts, count_privately
from veilmark_steward.regions.files import Layout, read_places
from veilmark_steward.regions.locating import Located, locate
from veilmark_steward.regions.mapping import Map, Rules, make_map
from veilmark_steward.regions.picture import draw
from veilmark_steward.regions.united_states import us_zips
from veilmark_steward.terminal import notice
from veilmark_store.spec import Release, load_spec

DEFAULT_MINIMUM = 7
ALL_ZIPS = "us"


@dataclass(frozen=True, kw_only=True)
class Job:
    places: Path
    layout: Layout
    centres: list[Path]
    counting: CountRun | None
    minimum: float | None
    spec: Path | None
    weight_per_count: float | None
    method: str
    within_state: bool
    allow_short: bool
    previous: Path | None
    keep_borders: bool
    out: Path
    with_centres: bool
    picture: bool

    def carry_out(self) -> dict[str, Any]:
        """Make and write the map, and return its summary. All checks that need no counts come before any charge."""
        release = load_spec(self.spec) if self.spec else None
        rules, sized = self._rules(release)
        specs = [path for path in (self.spec, self.counting and self.counting.spec) if path]
        outputs.check_writable(self._outputs(), [self.places, *self.centres, *specs])
        located = locate(self._rows(release), [_centres(path) for path in self.centres])

        places = located.places
        noisy = count_privately(places, self.counting, self.within_state) if self.counting else None
        made = self._map(places.assign(count=noisy.counts) if noisy else places, rules, noisy)
        states = grouping.zones(made.places, within_state=True) if self.within_state else None
        outputs.write(self.out, outputs.map_csv(made.places, self.with_centres, states))
        if self.picture:
            title = f"{made.places['region'].nunique():,} regions, minimum {rules.minimum:g}"
            outputs.write(self._outputs()[1], draw(made.places, title))
        for remark in self._remarks(located, made, rules, noisy):
            notice(remark)
        return self._summary(made, rules, noisy) | {"sized_for": sized}

    def _outputs(self) -> list[Path]:
        return [self.out, self.out.parent / f"{self.out.stem}.png"] if self.picture else [self.out]

    def _rules(self, release: Release | None) -> tuple[Rules, dict[str, Any] | None]:
        minimum, sized = DEFAULT_MINIMUM if self.minimum is None else self.minimum, None
        if release:
            need, worth = sizing.greatest_need(release), self._worth(release)
            minimum = need.minimum(worth)
            sized = {"statistic": need.statistic.name, "epsilon": need.epsilon, "weight": round(need.weight, 1)}
            sized["weight_per_count"] = worth
        grouping.check_minimum(minimum)
        rules = Rules(
            minimum=minimum,
            method=grouping.checked_method(self.method),
            within_state=self.within_state,
            allow_short=self.allow_short,
            previous=outputs.read_map(self.previous) if self.previous else None,
            keep_borders=self.keep_borders,
        )
        return rules, sized

    def _worth(self, release: Release) -> float:
        if self.weight_per_count is None:
            are_weights = self.counting or "unit" in self.layout.columns or release.dataset.one_row_per_unit
            return 1.0 if are_weights else sizing.OFFICE_WEIGHT
        if not 1e-9 <= self.weight_per_count < math.inf:
            raise BadInput("--weight-per-count must be above 0")
        return self.weight_per_count

    def _rows(self, release: Release | None) -> pd.DataFrame:
        if _means_all_zips(self.places):
            if self.layout.columns:
                raise BadInput("--code, --count and --unit name columns of a file, and 'us' is none")
            return us_zips()[["code"]].assign(count=0.0 if self.counting else 1.0)
        rows = read_places(self.places, self.layout)
        if self.counting:
            return rows.assign(count=0.0)
        if "count" not in rows:
            notice(f"{self.places} has no column 'count', so each row counts 1. --count names another column.")
            rows = rows.assign(count=1.0)
        if release and "unit" in rows:
            grouping.check_places(rows.assign(lat=0.0, lon=0.0))
            return rows.assign(count=sizing.weighed(rows, sizing.least_max_weight(release)))
        return rows

    def _map(self, places: pd.DataFrame, rules: Rules, noisy: NoisyCounts | None) -> Map:
        try:
            return make_map(places, rules)
        except BadInput as refusal:
            if noisy is None:
                raise
            raise BadInput(
                f"{refusal}. These are the counts that stand clear of the noise. They are charged and stored as "
                f"{noisy.release}, so using them again is free; a larger ε or fewer codes would show more"
            ) from None

    def _remarks(self, located: Located, made: Map, rules: Rules, noisy: NoisyCounts | None) -> Iterator[str]:
        counted = set(made.places["code"][made.places["count"] > 0])
        if (
            noisy is None
            and not _means_all_zips(self.places)
            and (guessed := [code for code in located.borrowed if code in counted])
        ):
            yield f"Codes with no known centre were put beside a code that begins alike: {_some(guessed)}."
        if made.short:
            yield f"These regions are a whole country or state, and still under the minimum: {_some(list(made.short))}."
        if noisy is None and not _means_all_zips(self.places):
            yield "The map reveals much about the counts. They must be public, or else come from --count-from."
        if noisy:
            typical = noisy.deviation * math.sqrt(made.places.groupby("region").size().median())
            if typical > rules.minimum / 3:
                yield (
                    f"The noise in a typical region's count is ±{typical:.0f}, so many regions will truly be under the "
                    "minimum. Raise the minimum or ε, or list only the codes where you do business."
                )
        if self.minimum is None and self.spec is None:
            yield "Seven offices are too few for a useful private box plot. --spec sizes regions for your release."

    def _summary(self, made: Map, rules: Rules, noisy: NoisyCounts | None) -> dict[str, Any]:
        totals = made.places.groupby("region")["count"].sum()
        return {
            "map": str(self.out),
            "picture": str(self._outputs()[1]) if self.picture else None,
            "method": rules.method,
            "minimum": rules.minimum,
            "codes": len(made.places),
            "regions": len(totals),
            "smallest": round(totals.min(), 2),
            "median": round(totals.median(), 2),
            "largest": round(totals.max(), 2),
            "mean_km": round(made.mean_km, 2),
            "under_minimum": list(made.short),
            "names_kept": len(set(totals.index) & set(rules.previous.values())) if rules.previous else None,
            "counted_by": {"release": noisy.release, "epsilon": noisy.epsilon} if noisy else None,
        }


def _means_all_zips(path: Path) -> bool:
    return str(path).lower() == ALL_ZIPS and not path.is_file()


def _centres(path: Path) -> pd.DataFrame:
    if _means_all_zips(path):
        return us_zips().assign(country="US")
    rows = read_places(path, Layout())
    if "lat" not in rows:
        raise BadInput(f"--centres needs the columns lat and lon, and {path} has neither")
    return rows


def _some(items: list[str]) -> str:
    return "; ".join(items[:5]) + (f"; and {len(items) - 5:,} more" if len(items) > 5 else "")
