"""The commands that look at runs, or end them."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from veilmark._terminal import JsonOption, PeriodOption, StoreOption, print_json
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice, print_table, printable

if TYPE_CHECKING:
    from veilmark_store.runs.status import RunStatus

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
            detail = progress or printable(each.cause or "")
            run = each.run
            rows.append((run.release, run.period, run.revision, each.state, f"{each.since:%Y-%m-%d %H:%M}", detail))
        print_table(("release", "period", "revision", "status", "since (UTC)", "detail"), rows)
        # Below the table, where a narrow terminal does not cut a command into cells.
        for each in statuses:
            if each.next_step:
                print(f"\nNext for {each.run}: {printable(each.next_step)}")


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
    revision: Annotated[
        int | None, typer.Option(help="If there are several, a terminal asks which, and a script gets the newest.")
    ] = None,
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
    period = period or DEFAULT_LABEL
    if reason is not None and revision is None:
        revision = _revision_to_withdraw(reader.all(name, period))
    run = reader.one(name, period, revision).run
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


def _revision_to_withdraw(revisions: "list[RunStatus]") -> int | None:
    """Where a period has several revisions, ask at the terminal which to withdraw. None means the newest.

    A withdrawal cannot be undone, and the newest revision is often the correction, so the question has no default.
    """
    standing = [str(each.run.revision) for each in revisions if each.state == "published"]
    if len(revisions) < 2 or not standing:
        return None
    if not sys.stdin.isatty():
        notice(f"This period has {len(revisions)} revisions, and the newest is taken. --revision names another.")
        return None
    for each in revisions:
        why = f", made because: {printable(each.request.reason)}" if each.request.reason else ""
        notice(f"  revision {each.run.revision}: {each.state} on {each.since:%Y-%m-%d %H:%M} UTC{why}")
    while True:
        print(f"Withdraw which revision ({', '.join(standing)})? ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline().strip()):
            raise BadInput("no revision was chosen, so nothing is withdrawn")
        if answer in standing:
            return int(answer)
