"""The commands that manage customers' tokens."""

import math
from datetime import timedelta
from typing import Annotated

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_steward.terminal import notice, print_table, printable

app = typer.Typer(
    no_args_is_help=True,
    help="Give customers tokens of their own. No scheduler needs a restart.",
    rich_markup_mode=None,
)

NameArgument = Annotated[str, typer.Argument(help="The token's name, such as the customer's.")]


@app.command("add")
def add_token(
    name: NameArgument,
    release: Annotated[list[str], typer.Option(help="A release that it may read; repeatable.")],
    epsilon: Annotated[list[str] | None, typer.Option(help="A tier; repeatable. By default, all.")] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="A region, by name or by a code in it; repeatable. By default, all.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a token that reads published results and nothing else, and print its secret once."""
    from veilmark_steward.run.stores import store_for
    from veilmark_steward.tokens import checked_grant
    from veilmark_store.customer_tokens import CustomerTokens

    objects = store_for(store)
    grant = checked_grant(objects, release, epsilon or [], region or [], notice)
    _print_secret(name, CustomerTokens(objects).add(name, grant), as_json)


@app.command("rotate")
def rotate_token(
    name: NameArgument,
    overlap_hours: Annotated[float, typer.Option(min=0, max=8760, help="How long the old secret still works.")] = 24,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a token a new secret, and print it once."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.customer_tokens import CustomerTokens

    if math.isnan(overlap_hours):
        raise typer.BadParameter("--overlap-hours must be a number")
    tokens = CustomerTokens(store_for(store))
    _print_secret(name, tokens.rotate(name, timedelta(hours=overlap_hours)), as_json)
    notice(f"The old secret ends at {tokens.latest()[name].earlier_secrets_end:%Y-%m-%d %H:%M} UTC.")


@app.command("revoke")
def revoke_token(name: NameArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """End every secret of a token, at once."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.customer_tokens import CustomerTokens

    CustomerTokens(store_for(store)).revoke(name)
    if as_json:
        print_json({"name": name, "status": "revoked"})
    else:
        print(f"The token {name} is revoked.")


@app.command("list")
def list_tokens(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the tokens, and what each may read."""
    from veilmark_steward.run.stores import store_for
    from veilmark_steward.tokens import token_summaries

    objects = store_for(store)
    tokens = token_summaries(objects)
    if as_json:
        print_json(tokens)
    elif not tokens:
        print(f"No tokens in the store {objects.url}")
    else:
        rows = (
            (
                *(each["name"], each["status"]),
                *(printable("; ".join(each[key])) or "all" for key in ("releases", "tiers", "regions")),
                *((each[key] or "")[:16].replace("T", " ") for key in ("since", "old_secret_ends")),
            )
            for each in tokens
        )
        print_table(("name", "status", "releases", "tiers", "regions", "since (UTC)", "old secret ends"), rows)


def _print_secret(name: str, secret: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "token": secret})
    else:
        print(secret)
    notice(f"This is the secret of {name}. Only its hash is stored, so it cannot be shown again.")
