from typing import Annotated

import typer

from veilmark._terminal import BrokerOption, JsonOption, PeriodOption, SpecArgument, StoreOption, print_json

Many = list[str] | None


def study(
    spec: SpecArgument,
    period: PeriodOption = None,
    epsilon: Annotated[
        Many,
        typer.Option(metavar="GRID", help="Each a whole tier's ε: 0.1:1.0:0.1 or 0.5,1,2. By default, the spec's."),
    ] = None,
    runs: Annotated[int, typer.Option(help="Draws at each ε.")] = 30,
    focus: Annotated[
        str | None,
        typer.Option(
            metavar="E", help="The ε of single draws and other weights. By default, the nearest to the spec's."
        ),
    ] = None,
    target_accuracy: Annotated[float, typer.Option(help="Find the ε at which box plots reach this.")] = 0.95,
    method: Annotated[
        Many, typer.Option(metavar="LIST", help="To try beside the spec's: joint, sampled, auto, paper, paper-replay.")
    ] = None,
    max_weight: Annotated[
        Many, typer.Option(metavar="LIST", help="To try beside the spec's. By default, 1,3,10,30.")
    ] = None,
    hold_out: Annotated[
        Many, typer.Option(metavar="QUERY", help="Measure this query of the spec, but keep it from the fit.")
    ] = None,
    statistic: Annotated[Many, typer.Option(metavar="NAME", help="Study only this one. May be repeated.")] = None,
    region: Annotated[Many, typer.Option(metavar="NAME", help="Study only this one. May be repeated.")] = None,
    stand_in: Annotated[
        str | None, typer.Option(metavar="PATH", help="Read these files, which have the same columns, instead.")
    ] = None,
    processes: Annotated[int | None, typer.Option(min=1, help="The size of the local pool.")] = None,
    broker: BrokerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """For the steward: repeat a release over a grid of ε, and compare with the truth. NOT private; free."""
    from veilmark_steward.run.stores import release_and_store
    from veilmark_steward.study.conduct import announce, conduct, epsilon_grid, listed, print_study, whole_numbers
    from veilmark_steward.study.driver import Study
    from veilmark_steward.study.planning import Question
    from veilmark_store.locations import resolve
    from veilmark_store.periods import period_label
    from veilmark_store.spec.fields import amount

    question = Question(
        epsilon=epsilon_grid(epsilon),
        focus=None if focus is None else amount(focus, "--focus"),
        runs=runs,
        target_accuracy=target_accuracy,
        statistics=listed(statistic),
        regions=tuple(region or ()),
        methods=listed(method),
        max_weights=whole_numbers(max_weight, "--max-weight"),
        held_out=listed(hold_out),
        stand_in=None if stand_in is None else resolve(stand_in),
    )
    release, objects = release_and_store(spec, store)
    planned = Study(objects, release, period_label(release, period), question)
    announce(planned)
    (print_json if as_json else print_study)(conduct(planned, broker, processes))
