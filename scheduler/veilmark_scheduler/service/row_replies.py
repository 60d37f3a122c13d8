"""A reply that carries rows, as JSON or as CSV. It is sent in batches, so a large table is never whole in memory."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

import pyarrow as pa
from fastapi import Depends, Query, Request, Response
from pydantic_core import to_json

from veilmark_scheduler.service.pieces import Pieces
from veilmark_store.csv_text import write_csv


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    batches: Iterable[list[dict[str, Any]]]

    @classmethod
    def of_pieces(cls, schema: pa.Schema, pieces: Iterable[pa.Table]) -> Self:
        return cls(schema.names, map(pa.Table.to_pylist, pieces))

    @classmethod
    def of_json(cls, lists: Sequence[bytes]) -> Self:
        """From JSON lists of rows that have the same columns. The first list must not be empty."""
        first, _ = json.JSONDecoder().raw_decode(lists[0].decode(), 1)
        return cls(list(first), map(json.loads, lists))


class RowReply:
    """A route's parameter of the type `Reply` gives it `?format=`, and this way to answer."""

    def __init__(
        self,
        request: Request,
        output: Annotated[
            Literal["json", "csv"], Query(alias="format", description="CSV holds the rows alone.")
        ] = "json",
    ) -> None:
        self._request, self._output = request, output

    def __call__(
        self, about: Mapping[str, Any], rows: Rows, filename: str, headers: Mapping[str, str] | None = None
    ) -> Response:
        """JSON is `about` with the key `rows` added. CSV is a download named `filename`.csv."""
        if self._output == "csv":
            download = {"Content-Disposition": f'attachment; filename="{quote(filename)}.csv"'}
            return Pieces(_as_csv(rows), "text/csv", {**(headers or {}), **download})
        ignored = self._request.state.ignored_parameters
        head = {**about, **({"ignored_parameters": ignored} if ignored else {}), "rows": []}
        return Pieces(_as_json(head, rows), "application/json", headers)


Reply = Annotated[RowReply, Depends()]


# These two use `map`, since a loop's variable would keep a batch in memory for as long as a client stalls.
def _as_json(head: dict[str, Any], rows: Rows) -> Iterator[bytes]:
    def listed(batch: list[dict[str, Any]]) -> bytes:
        return to_json(batch, inf_nan_mode="null")[1:-1]

    yield to_json(head).removesuffix(b"]}")
    for number, text in enumerate(filter(None, map(listed, rows.batches))):
        yield b"," * (number > 0) + text
    yield b"]}"


def _as_csv(rows: Rows) -> Iterator[bytes]:
    def lines(batch: list[dict[str, Any]]) -> bytes:
        return write_csv(rows.columns, (map(row.get, rows.columns) for row in batch)).removeprefix(header).encode()

    header = write_csv(rows.columns, [])
    yield header.encode()
    yield from filter(None, map(lines, rows.batches))
