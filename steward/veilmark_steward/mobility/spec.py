"""The spec that publishes the transitions, and the terms of its guarantee."""

import tomllib
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from statistics import NormalDist
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import tomli_w

from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Account
from veilmark_store.spec.fields import canonical, decimal_text
from veilmark_store.spec.load import parse_spec
from veilmark_store.spec.release import Release
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT

TRANSITIONS = "transitions"
DEFAULT_EPSILON, DEFAULT_BUDGET = "1", "5"

INVARIANTS = (
    "β, the coefficients of the covariates and the year effects",
    "the employer effects",
    "the cut points of the employer and match deciles",
    "the connected set of employers",
    "the plant filter, which decides the plants that are large enough to count",
)
YEARS_FROM_DATA = "the list of years in the panel, and so its first year"
REGIONS_FROM_DATA = "the list of regions, drafted from the new jobs"
NOT_PROTECTED = (
    "Employers are not protected: the unit is the worker, and the table can show how an employer with many workers "
    "pays and hires.",
    "The classification was computed from confidential wages without noise and is not protected. Removing one "
    "worker would change it, and through it other workers' cells; ε bounds only what is learnt beyond it.",
)

HEADER = """\
# Written by `veilmark mobility`. A changed fit gets a new release name and is charged to the same dataset.
# The other files in this folder are confidential.
"""
DRAFTED = "# Drafted from the data, so the list itself is not protected. Give a public one with --regions.\n"
STATISTIC = """
# Origin and destination are deciles of the employer effect; origin 0 is non-employment.
[[statistic]]
name = "transitions"
kind = "mwem"
marginals = 3
max_weight = {max_weight}  # a worker with more new jobs than this counts for this many in all

[statistic.columns]
origin = {origins}
destination = {deciles}
match = {deciles}

# Coefficients are published, so they are not the deciles' true means: they are those deciles' midpoints under a
# normal law with a standard deviation of {match_sd:g}.
[statistic.queries.mean_match]
coefficients = {{ match = {midpoints} }}
mean = true
by = ["origin", "destination"]
"""


@dataclass(frozen=True)
class Draft:
    options: Options
    epsilon: tuple[Decimal, ...]
    budget: Decimal
    max_weight: int
    store: str | None
    regions: tuple[str, ...]

    @classmethod
    def of(cls, options: Options, previous: Release | None, account: Account, store: str) -> "Draft":
        """The terms that were asked for, else the ledger's or the last spec's. Bad ones are refused before the fit."""
        epsilon, budget, max_weight = [DEFAULT_EPSILON], DEFAULT_BUDGET, DEFAULT_MAX_WEIGHT
        if previous:
            epsilon, budget = list(map(decimal_text, previous.epsilon)), decimal_text(previous.dataset.budget)
            max_weight = previous.statistics[0].max_weight
        if account.is_open and not (previous and any(previous.dataset.budget == cap for cap, _ in account.caps)):
            budget = decimal_text(account.budget)
        draft = cls(
            options,
            epsilon=tuple(_decimal("--epsilon", tier) for tier in options.epsilon or epsilon),
            budget=_decimal("--budget", options.budget or budget),
            max_weight=max_weight if options.max_weight is None else options.max_weight,
            store=store,
            regions=tuple(map(canonical, options.regions)),
        )
        dataset = draft.check().dataset
        if account.is_open:
            account.check_terms(dataset)
        elif sum(draft.epsilon) > draft.budget:
            raise BadInput(f"A run costs ε = {sum(draft.epsilon)}, over the budget of {draft.budget}. Set --budget.")
        return draft

    def with_results(self, transitions: pa.Table, notice: Notice) -> "Draft":
        draft = self
        if self.options.region:
            found = sorted(set(pc.unique(transitions["region"]).to_pylist()) - {""})
            draft = replace(draft, regions=self.regions or tuple(found))
            listed = pc.sum(pc.is_in(transitions["region"], pa.array(draft.regions, pa.string()))).as_py()
            if listed == 0:
                examples = ", ".join(found[:10]) or "nothing"
                raise BadInput(f"No new job lies in a listed region. {self.options.region!r} holds {examples}.")
            if listed < len(transitions):
                notice(f"New jobs in no listed region, which count nowhere: {len(transitions) - listed:,}.")
            if not self.regions:
                notice("Warning: the regions were drafted from the data, unprotected. List them with --regions.")
        draft.check()
        return draft

    def check(self) -> Release:
        return parse_spec(tomllib.loads(self.text("draft"), parse_float=Decimal), Path(), "The spec would be invalid")

    def settings(self) -> str:
        """What decides the answer, besides the rows."""
        return replace(self, budget=Decimal(0), store=None).text("")

    def text(self, name: str) -> str:
        epsilon = [_plain(tier) for tier in self.epsilon]
        top = {"name": name, "epsilon": epsilon if len(epsilon) > 1 else epsilon[0], "dataset": self._dataset()}
        text = HEADER + tomli_w.dumps(top)
        if self.regions:
            text += "\n" + ("" if self.options.regions else DRAFTED)
            text += tomli_w.dumps({"regions": {"column": "region", "values": self.regions}})
        return text + STATISTIC.format(
            max_weight=self.max_weight,
            origins=list(range(11)),
            deciles=list(range(1, 11)),
            match_sd=self.options.match_sd,
            midpoints=[round(NormalDist(0, self.options.match_sd).inv_cdf((k + 0.5) / 10), 4) for k in range(10)],
        )

    def _dataset(self) -> dict[str, Any]:
        options = self.options
        invariants = [*INVARIANTS, *([] if options.years else [YEARS_FROM_DATA])]
        invariants += [REGIONS_FROM_DATA] if options.region and not options.regions else []
        limits = list(NOT_PROTECTED)
        if options.sample < 1:
            limits.append(
                f"The counts are of a sample that takes each worker with probability {options.sample:g}. Who is in it "
                "is not secret, ε takes no credit for it, and the margins leave out its error."
            )
        dataset = {"name": options.dataset, "path": TRANSITIONS, "unit": "worker", "budget": _plain(self.budget)}
        pinned = {"store": self.store} if self.store else {}
        return {**dataset, **pinned, "conditional_on": invariants, "not_protected": limits}


def _decimal(flag: str, text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or number <= 0 or abs(number.adjusted()) > 40:
        raise BadInput(f"{flag} must be a number above 0, not {text!r}.")
    return number


def _plain(number: Decimal) -> int | Decimal:
    return int(number) if number == int(number) else number
