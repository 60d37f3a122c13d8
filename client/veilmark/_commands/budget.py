from typing import Annotated, Any

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_steward.terminal import print_table

app = typer.Typer(no_args_is_help=True, help="Show or change a dataset's budget.", rich_markup_mode=None)

DatasetArgument = Annotated[str, typer.Argument(help="The dataset's name.")]


@app.command("show")
def show_budget(dataset: DatasetArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show what a dataset has spent, by release, and what it has left."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.ledger import Ledger

    _print(Ledger(store_for(store), dataset).open_account().summary(), as_json)


@app.command("set")
def set_budget(
    dataset: DatasetArgument,
    budget: Annotated[str, typer.Argument(help="The new total ε.")],
    reserve: Annotated[str | None, typer.Option(help="The part that scheduled runs cannot spend.")] = None,
    reason: Annotated[str | None, typer.Option(help="Kept in the ledger.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change a dataset's budget, on the record."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.ledger import Ledger
    from veilmark_store.spec.fields import amount

    kept = None if reserve is None else amount(reserve, "the reserve")
    _print(Ledger(store_for(store), dataset).set_budget(amount(budget, "the budget"), kept, reason).summary(), as_json)


def _print(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
        return
    unit = summary["unit"] or "row"
    print(f"Dataset {summary['dataset']} protects each {unit}. Its weakest guarantee is {summary['guarantee']}.")
    if "note" in summary:
        print(summary["note"])
    subject = "The busiest month has spent" if summary["budget_scope"] == "month" else "Spent"
    delta = f" at δ = {float(summary['delta']):g}" if "delta" in summary else ""
    print(f"{subject} ε = {summary['spent']} of {summary['budget']}{delta}; {summary['remaining']} remaining.")
    if "rho" in summary:
        print("In zCDP: spent ρ = {spent} of {budget}; {remaining} remaining.".format_map(summary["rho"]))
    if summary["budget_scope"] == "month":
        print(f"Over all months, a unit's lifetime total is ε = {summary['lifetime']}.")
    if summary["reserve"] != "0":
        print(f"Scheduled runs cannot spend the last {summary['reserve']}.")
    if summary["studies"]:
        print(f"Studies of the real data: {summary['studies']}.")
    for title, key in (("release", "releases"), ("month", "months")):
        if summary.get(key):
            print()
            print_table((title, "ε spent"), summary[key].items())
