"""Driving one study to its end from this process, and telling the steward of it."""

import json
from fractions import Fraction
from typing import Any

from veilmark_steward.run.driving import executor_for, poll
from veilmark_steward.run.progress import TerminalObserver
from veilmark_steward.stopping import exiting_on_sigterm
from veilmark_steward.study.driver import Study
from veilmark_steward.study.planning import MAX_GRID, draw_count
from veilmark_steward.terminal import notice, print_table
from veilmark_store.errors import BadInput
from veilmark_store.spec.fields import amount
from veilmark_store.studies import FIGURES, PAGE
from veilmark_worker.study.measures import cell, measure


class StudyProgress(TerminalObserver):
    def progressed(self, stage: str, done: int, tasks: int) -> None:
        super().progressed({"trial": "Drawing", "report": "Reporting"}.get(stage, stage), done, tasks)


def listed(options: list[str] | None) -> tuple[str, ...]:
    """The items of an option that may be repeated, or hold a list with commas."""
    return tuple(item.strip() for option in options or () for item in option.split(","))


def epsilon_grid(options: list[str] | None) -> tuple[Fraction, ...]:
    return tuple(epsilon for item in listed(options) for epsilon in _expanded(item))


def whole_numbers(options: list[str] | None, flag: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, listed(options)))
    except ValueError:
        raise BadInput(f"{flag} takes whole numbers, such as 1,3,10") from None


def _expanded(item: str) -> list[Fraction]:
    match [amount(part, "--epsilon") for part in item.split(":")]:
        case [single]:
            return [single]
        case [start, stop, step] if step > 0 and start <= stop:
            if (count := (stop - start) // step + 1) > MAX_GRID:
                raise BadInput(f"the grid has {count:,} values of ε; the limit is {MAX_GRID}")
            return [start + number * step for number in range(count)]
    raise BadInput(f"--epsilon takes a list such as 0.5,1,2 or a rising START:STOP:STEP such as 0.1:1:0.1, not {item}")


def conduct(study: Study, broker: str | None, processes: int | None = None) -> dict[str, Any]:
    """The study's figures, with the places of its files. Its scratch is swept however it ends."""
    with exiting_on_sigterm(), StudyProgress(study.folder.objects.url) as observer:
        try:
            with executor_for(broker, processes) as executor:
                study.start(executor, observer)
                poll(study.step, executor)
        finally:
            study.end()
    objects, key = study.folder.objects, study.folder.key
    places = {"page": f"{objects.url}/{key}/{PAGE}", "figures": f"{objects.url}/{key}/{FIGURES}"}
    return {"status": "studied", **places, **json.loads(objects.read(f"{key}/{FIGURES}"))}


def announce(study: Study) -> None:
    note = "It reads stand-in data" if study.plan.stand_in else "It costs no budget, but the ledger will note it"
    notice(f"This study is NOT PRIVATE. {note}. It makes up to {draw_count(study.plan):,} draws.")


def print_study(figures: dict[str, Any]) -> None:
    print(figures["notice"])
    print("", *figures["recommendation"]["sentences"], "", sep="\n")
    print(f"Each ε is a whole tier's, as in the spec, and was drawn {figures['runs']} times.")
    for name, statistic in figures["statistics"].items():
        regions = f"{statistic['regions_with_rows']:,} of {statistic['regions']:,} regions have rows"
        print(f"\n{name}: {statistic['share']:.0%} of each tier; {regions}")
        if not statistic["overall"]:
            print("No row counts towards it. `veilmark check` says why.")
            continue
        names = statistic["main_measures"]
        cases = sorted(statistic["overall"], key=lambda case: statistic["methods"].index(case["method"]))
        print_table(
            ["Method", "ε", *(measure(each).title for each in names)],
            ([case["method"], case["epsilon"], *(cell(case, each) for each in names)] for case in cases),
        )
        if choices := statistic["choices"]:
            print(f"Weigh or scale, at ε = {figures['focus']}:")
            errors = [each for each in names if each.endswith("error")][:1]
            names = [*errors, "whole_guarantee", "largest_epsilon"]
            print_table(
                ["large_units", "max_weight", *(measure(each).title for each in names)],
                ([case["large_units"], case["max_weight"], *(cell(case, each) for each in names)] for case in choices),
            )
    print(f"\nPage:    {figures['page']}\nFigures: {figures['figures']}")
