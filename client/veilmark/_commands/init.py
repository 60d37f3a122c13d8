import os
from pathlib import Path
from typing import Annotated

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice


def init(
    data: Annotated[str, typer.Argument(help="A file, folder or glob of Parquet or CSV.")],
    out: Annotated[Path | None, typer.Option(help="Write the draft here. By default, print it.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="The character between fields.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="By default, utf-8.")] = None,
    skip_rows: Annotated[int | None, typer.Option(help="Lines above the header.")] = None,
    header: Annotated[str | None, typer.Option(metavar="A,B,C", help="The columns, if no line names them.")] = None,
    missing: Annotated[list[str] | None, typer.Option(help="Text that stands for no value; repeatable.")] = None,
    quote: Annotated[str | None, typer.Option(help="The character around a cell; '' if none is quoted.")] = None,
    escape: Annotated[str | None, typer.Option(help="The character before a quote in a cell.")] = None,
    row_names: Annotated[bool, typer.Option("--row-names", help="Rows begin with a field that has no name.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a spec from the names and types of a dataset's columns. No value of the data goes into it."""
    from veilmark_steward.draft.spec import draft_spec
    from veilmark_store.locations import is_remote, resolve
    from veilmark_store.pinning import DEFAULT_STORE
    from veilmark_store.spec.load import parse_csv_format
    from veilmark_worker.reading import column_types

    if out and out.exists():
        raise BadInput(f"{out} exists already; name another --out")
    options = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "skip_rows": skip_rows}
    stated = options | {"header": header and header.split(","), "missing": missing}
    stated |= {"quote": quote, "escape": escape, "row_names": row_names}
    settings = {key: value for key, value in stated.items() if value or (key, value) == ("quote", "")}
    columns = column_types(data, parse_csv_format(settings))
    path = resolve(data)
    if out and not is_remote(path):
        path = os.path.relpath(path, out.resolve().parent)
    text = draft_spec(path, resolve(store or (out.parent if out else Path()) / DEFAULT_STORE), columns, settings)
    if out:
        out.write_text(text, encoding="utf-8")
        notice(f"Wrote {out}. Fill in the lines marked FILL IN, then try `veilmark check {out}`.")
    if as_json:
        print_json({"columns": columns, "spec": text})
    elif not out:
        print(text, end="")
