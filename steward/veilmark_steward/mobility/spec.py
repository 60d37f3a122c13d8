"""The specs that `veilmark mobility` writes, and the terms of their guarantees."""

import json
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from statistics import NormalDist
from typing import Any

import pyarrow as pa
import tomli_w

from veilmark_steward.mobility import templates
from veilmark_steward.mobility.terms import Terms
from veilmark_steward.mobility.wording import release_words, transition_words
from veilmark_store.spec.load import parse_spec
from veilmark_store.spec.release import Release

TRANSITIONS, JOB_YEARS, CLASSES, FLOWS = "transitions", "job_years", "classes", "flows"


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A release that has no name yet, with the confidential rows that it reads."""

    terms: Terms
    epsilon: tuple[Decimal, ...]
    path: str  # of the rows, from the spec's folder
    statistic: str  # as TOML
    conditional_on: tuple[str, ...] = ()
    not_protected: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    rows: Iterable[pa.Table] = ()  # in the order of the workers' names; they are read once
    lists: dict[str, str] = field(default_factory=dict)  # the CSV text of the public lists that it names, by path
    release_words: dict[str, str] = field(default_factory=dict)  # for readers, as are the statistic's
    statistic_words: dict[str, Any] = field(default_factory=dict)

    def check(self) -> Release:
        return parse_spec(tomllib.loads(self.text("draft"), parse_float=Decimal), Path(), "The spec would be invalid")

    def settings(self) -> str:
        """What decides the answer, besides the rows."""
        terms = replace(self.terms, budget=Decimal(0), store="")
        unpinned = replace(self, terms=terms, release_words={}, statistic_words={})
        return unpinned.text("") + "".join(self.lists.values())

    def text(self, name: str) -> str:
        epsilon = [_plain(tier) for tier in self.epsilon]
        tiers = epsilon if len(epsilon) > 1 else epsilon[0]
        top = {"name": name, **self.release_words, "epsilon": tiers, "dataset": self._dataset()}
        text = templates.HEADER + tomli_w.dumps(top)
        if self.regions:
            text += "\n" + ("" if self.terms.options.regions else templates.DRAFTED)
            text += tomli_w.dumps({"regions": {"column": "region", "values": self.regions}})
        return text + self._worded_statistic()

    def _worded_statistic(self) -> str:
        """The statistic's TOML with its wording added. Plain keys go before its tables, as TOML requires."""
        tables = {key: value for key, value in self.statistic_words.items() if isinstance(value, dict)}
        keys = tomli_w.dumps({key: value for key, value in self.statistic_words.items() if key not in tables})
        text = self.statistic.replace("\nkind = ", f"\n{keys}kind = ", 1)
        return f"{text}\n{tomli_w.dumps({'statistic': tables})}" if tables else text

    def _dataset(self) -> dict[str, Any]:
        terms = self.terms
        dataset = {"name": terms.options.dataset, "path": self.path, "unit": terms.unit, "budget": _plain(terms.budget)}
        optional = {
            "unit_ids": terms.options.unit_ids,
            "store": terms.store,
            "conditional_on": self.conditional_on,
            "not_protected": self.not_protected,
        }
        return dataset | {key: value for key, value in optional.items() if value}


def main_draft(terms: Terms, years: Sequence[int], *, zero_decile: int = 5, classes_release: str = "") -> Draft:
    """The release of `spec.toml`. `zero_decile` holds the match effect 0, and `classes_release` bought the classes."""
    options = terms.options
    if options.protects_employers:
        statistic = templates.EMPLOYER_MOVES.format(
            max_weight=json.dumps(terms.weight_for(years)), years=years_key(options.years)
        )
        limits: tuple[str, ...] = (templates.WORKERS_EXPOSED,)
        draft = Draft(terms=terms, epsilon=terms.epsilon, path=JOB_YEARS, statistic=statistic, not_protected=limits)
        return replace(draft, release_words=release_words(()))  # the panel's own years are confidential here
    if options.buys_classes:
        invariants: tuple[str, ...] = ()
        classes = templates.BOUGHT_CLASSES.format(release=classes_release, epsilon=_plain(terms.classes_epsilon))
    else:
        invariants, classes = templates.INVARIANTS + year_invariants(terms), templates.FROZEN_CLASSES
        invariants += (templates.REGIONS_FROM_DATA,) if options.region and not options.regions else ()
    sampled = (templates.SAMPLED.format(share=options.sample),) if options.sample < 1 else ()
    histories = templates.HISTORIES.format(years=years_key(years))
    return Draft(
        terms=terms,
        epsilon=tuple(tier - terms.classes_epsilon for tier in terms.epsilon),
        path=JOB_YEARS if options.histories else TRANSITIONS,
        statistic=histories if options.histories else _transitions(terms, years, zero_decile),
        conditional_on=invariants,
        not_protected=(templates.EMPLOYERS_EXPOSED, classes, *sampled),
        regions=terms.regions,
        release_words=release_words(years),
        statistic_words={} if options.histories else transition_words(with_matches=not options.buys_classes),
    )


def year_invariants(terms: Terms) -> tuple[str, ...]:
    return () if terms.options.years or terms.options.buys_classes else (templates.YEARS_FROM_DATA,)


def years_key(years: Sequence[int]) -> str:
    return f"years = {list(years)}\n" if years else ""


def _transitions(terms: Terms, years: Sequence[int], zero_decile: int) -> str:
    options = terms.options
    table = templates.TRANSITIONS.format(
        order=2 if options.buys_classes else 3, max_weight=json.dumps(terms.weight_for(years))
    )
    if options.buys_classes:
        return table
    midpoints = [round(NormalDist(0, options.match_sd).inv_cdf((k + 0.5) / 10), 4) for k in range(10)]
    midpoints[zero_decile - 1] = 0.0
    return table + templates.MATCHES.format(match_sd=options.match_sd, midpoints=midpoints)


def _plain(number: Decimal) -> int | Decimal:
    return int(number) if number == int(number) else number.normalize()
