"""The commands that look at runs, or end them."""

from typing import Annotated

import typer

from veilmark._terminal import JsonOption, PeriodOption, StoreOption, print_json
from veilmark_steward.terminal import print_table

NameArgument = Annotated[str, typer.Argument(help="The release's name.")]
RevisionOption = Annotated[int | None, typer.Option(help="By default, the newest.")]


def status(
    name: Annotated[str | None, typer.Argument(help="One release. By default, all.")] = None,
    period: PeriodOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, with their progress or the cause of their failure."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.runs.status import StatusReader

    objects = store_for(store)
    statuses = StatusReader(objects).all(name, period)
    if as_json:
        print_json([each.summary() for each in statuses])
    elif not statuses:
        print(f"No runs in the store {objects.url}")
    else:
        rows = []
        for each in statuses:
            progress = f"{each.tasks_done} of {each.tasks} tasks" if each.tasks else None
            detail = progress or " ".join(filter(None, (each.cause, each.next_step)))
            run = each.run
            rows.append((run.release, run.period, run.revision, each.state, f"{each.since:%Y-%m-%d %H:%M}", detail))
        print_table(("release", "period", "revision", "status", "since (UTC)", "detail"), rows)


def cancel(
    name: NameArgument,
    period: PeriodOption = None,
    revision: RevisionOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a run that is not published, for good. What it was charged is not refunded."""
    _end(name, period, revision, store, as_json, reason=None)


def withdraw(
    name: NameArgument,
    reason: Annotated[str, typer.Option(help="Shown to whoever reads the run.")],
    period: PeriodOption = None,
    revision: RevisionOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Flag a published run as wrong. Its files stay, and nothing is refunded."""
    _end(name, period, revision, store, as_json, reason=reason)


def _end(
    name: str, period: str | None, revision: int | None, store: str | None, as_json: bool, reason: str | None
) -> None:
    from veilmark_steward.run.announcing import announce
    from veilmark_steward.run.stores import store_for
    from veilmark_store.periods import DEFAULT_LABEL
    from veilmark_store.runs.records import RunRecords
    from veilmark_store.runs.status import StatusReader

    objects = store_for(store)
    reader = StatusReader(objects)
    run = reader.one(name, period or DEFAULT_LABEL, revision).run
    if reason is None:
        RunRecords(objects, run).cancel()
    else:
        RunRecords(objects, run).withdraw(reason)
        announce(RunRecords(objects, run))
    ended = reader.one(run.release, run.period, run.revision)
    if as_json:
        print_json(ended.summary())
    else:
        print(f"{run} is {ended.state}. Nothing is refunded.")
