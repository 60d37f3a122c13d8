"""The bodies of the HTTP interface."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from veilmark_scheduler.calendar import firings
from veilmark_scheduler.presence import settings_digest
from veilmark_scheduler.service.tokens import Caller
from veilmark_store.periods import period_label
from veilmark_store.records import now
from veilmark_store.runs.events import Trigger
from veilmark_store.runs.status import State
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text

MAX_REASON = 1000


class Problem(BaseModel):
    detail: str = Field(description="The cause and, where there is one, the next step.")


class RunOrder(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str | None = Field(None, max_length=MAX_REASON, description="Why there is a new revision. It is published.")


class RunSummary(BaseModel):
    release: str
    period: str
    revision: int
    status: State
    since: str = Field(description="When it reached this status.")
    trigger: Trigger
    reason: str | None = Field(description="Why this revision was made.")
    cause: str | None = Field(description="Why it waits, is delayed, failed or was withdrawn.")
    next_step: str | None
    exit_code: int | None = Field(description="Of a failed run: what `veilmark run` would exit with.")
    tasks: int | None
    tasks_done: int | None


class RunDetail(RunSummary):
    """The further fields are filled in once the run is published."""

    dataset: str | None = None
    guarantee: str | None = None
    epsilon: str | None = Field(None, description="What the run was charged. A customer is not told.")
    tiers: list[str] = Field(default_factory=list, description="Those that the token may read.")
    statistics: list[str] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list, description="Paths for the files route.")
    warning: str | None = Field(None, description="On starting a revision: a later run that it makes unaffordable.")


class Results(BaseModel):
    release: str
    period: str
    revision: int
    statistic: str
    status: State
    withdrawn: bool
    withdrawal_reason: str | None
    guarantee: str
    weighted: bool = Field(description="False where each row is its own unit, or the noise is scaled.")
    note: str | None
    rows: list[dict[str, Any]]


class ReleaseSummary(BaseModel):
    name: str
    dataset: str
    tiers: list[str]
    statistics: list[str]
    schedule: str | None
    next_firing: str | None = Field(description="When the schedule next comes round.")
    default_period: str | None = Field(description="What `veilmark run` takes without --period.")
    settings: str = Field(description="A hash of the settings that decide a run's answer.")

    @classmethod
    def of(cls, release: Release, caller: Caller) -> Self:
        firing = next(firings(release, now()), None)
        return cls(
            name=release.name,
            dataset=release.dataset.name,
            tiers=[decimal_text(tier) for tier in release.epsilon if not caller.customer or caller.may_read_tier(tier)],
            statistics=[statistic.name for statistic in release.statistics],
            schedule=release.schedule,
            next_firing=firing[0].isoformat() if firing else None,
            default_period=period_label(release, None) if release.schedule or not release.dataset.time else None,
            settings=settings_digest(release),
        )


class Budget(BaseModel):
    """As `veilmark budget show --json` gives it. Amounts of ε are decimal strings."""

    model_config = ConfigDict(extra="allow")

    dataset: str
    guarantee: str
    budget: str
    spent: str
    remaining: str
    reserve: str
    releases: dict[str, str]
