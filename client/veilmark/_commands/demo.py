import shlex
from pathlib import Path
from typing import Annotated

import typer

from veilmark._commands.run import print_run, run_summary
from veilmark._terminal import BrokerOption, JsonOption, StoreOption, print_json
from veilmark_steward.terminal import notice

_PROCESSES = 2  # each run is small, so more would mostly wait


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the sample data and its specs.")] = Path("veilmark-demo"),
    data_only: Annotated[bool, typer.Option("--data-only", help="Write the data and specs, and run nothing.")] = False,
    broker: BrokerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make sample data, and publish a year of monthly benchmarks of home sales and a table of job moves."""
    from veilmark_steward.demo.brokerages import PERIODS, pin_store, write_brokerage_release
    from veilmark_steward.demo.panel import write_mobility_release
    from veilmark_steward.run.driving import drive, executor_for
    from veilmark_steward.run.progress import TerminalObserver
    from veilmark_steward.run.stores import store_for
    from veilmark_store.periods import DEFAULT_LABEL
    from veilmark_store.runs.identity import RunId
    from veilmark_store.spec import load_spec

    notice(f"Writing sample data to {out}")
    sales = write_brokerage_release(out)
    objects, summaries = store_for(store or load_spec(sales).dataset.store), []
    pin_store(sales, objects.url)
    specs = {sales: PERIODS, write_mobility_release(out / "mobility", objects.url): [DEFAULT_LABEL]}
    for spec, periods in {} if data_only else specs.items():
        release = load_spec(spec)
        with executor_for(broker, _PROCESSES) as executor:
            for period in periods:
                with TerminalObserver(objects.url) as observer:
                    run = RunId(release.name, period)
                    ended = drive(objects, release, run, observer, broker=broker, spec_file=spec, executor=executor)
                if period != periods[-1]:
                    notice(f"Published {run}")
        summaries.append(run_summary(*ended))
        if not as_json:
            print_run(summaries[-1])
    if as_json:
        status = "written" if data_only else "published"
        print_json({"status": status, "specs": [str(spec.resolve()) for spec in specs], "runs": summaries})
    elif summaries:
        where = "" if objects.url == store_for(None).url else f" --store {shlex.quote(objects.url)}"
        print(f"\nNext: veilmark show agent-benchmarks --statistic agent_volume --level state{where}")
        print(f"      veilmark series agent-benchmarks --statistic agent_volume --epsilon 4 --region CA{where}")
