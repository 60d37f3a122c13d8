"""A mobility release's ε, budget and `max_weight`: those that were asked for, else the ledger's or the last spec's."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from veilmark_steward.mobility.options import Options
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Account
from veilmark_store.spec.auto import AUTO, cap_setting
from veilmark_store.spec.fields import canonical, decimal_text
from veilmark_store.spec.panels import DEFAULT_EMPLOYER_WEIGHT
from veilmark_store.spec.release import Release

DEFAULT_EPSILON, DEFAULT_BUDGET = "1", "5"
# The part of the smallest tier that buys private classes, before a table and before histories.
CLASSES_FOR_TABLE, CLASSES_FOR_HISTORIES = Decimal("0.75"), Decimal("0.4")
_SHORT_PANEL = 3  # years


@dataclass(frozen=True)
class LastFit:
    """The folder's last spec, with the steward's edits, and what the command had put in it unasked."""

    spec: Release
    classes_epsilon: Decimal  # taken off each of its tiers
    default_weight: int | str | None  # None where the steward chose `max_weight`


@dataclass(frozen=True)
class Terms:
    options: Options
    epsilon: tuple[Decimal, ...]  # each tier's, for all its steps together
    budget: Decimal
    max_weight: int | str | None  # None leaves it to `weight_for`
    store: str

    @classmethod
    def of(cls, options: Options, last: LastFit | None, account: Account, store: str) -> "Terms":
        epsilon, budget, max_weight = [DEFAULT_EPSILON], DEFAULT_BUDGET, None
        if last:
            epsilon = [str(Decimal(decimal_text(tier)) + last.classes_epsilon) for tier in last.spec.epsilon]
            budget, max_weight = decimal_text(last.spec.dataset.budget), cap_setting(last.spec.statistics[0].max_weight)
            is_alike = last.spec.dataset.unit == _unit(options)
            max_weight = max_weight if is_alike and max_weight != last.default_weight else None
        if account.is_open and not (last and any(last.spec.dataset.budget == cap for cap, _ in account.caps)):
            budget = decimal_text(account.budget)
        return cls(
            options,
            epsilon=tuple(_decimal("--epsilon", tier) for tier in options.epsilon or epsilon),
            budget=_decimal("--budget", options.budget or budget),
            max_weight=max_weight if options.max_weight is None else options.max_weight,
            store=store,
        )

    @property
    def unit(self) -> str:
        return _unit(self.options)

    @property
    def regions(self) -> tuple[str, ...]:
        return tuple(map(canonical, self.options.regions))

    @property
    def classes_epsilon(self) -> Decimal:
        """The ε spent on classes. It is a part of the smallest tier's, since every tier's readers see them."""
        part = CLASSES_FOR_HISTORIES if self.options.histories else CLASSES_FOR_TABLE
        return min(self.epsilon) * part if self.options.buys_classes else Decimal(0)

    @property
    def cost(self) -> Decimal:
        return sum(self.epsilon, Decimal(0)) - (len(self.epsilon) - 1) * self.classes_epsilon

    def weight_for(self, years: Sequence[int]) -> int | str:
        """The `max_weight` to use. A short panel's is its years less one, the most jobs that a worker can start."""
        if self.max_weight is not None:
            return self.max_weight
        if self.options.protects_employers:
            return DEFAULT_EMPLOYER_WEIGHT
        return len(years) - 1 if len(years) <= _SHORT_PANEL else AUTO


def _unit(options: Options) -> str:
    return "employer" if options.protects_employers else "worker"


def _decimal(flag: str, text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or number <= 0 or abs(number.adjusted()) > 40:
        raise BadInput(f"{flag} must be a number above 0, not {text!r}.")
    return number
