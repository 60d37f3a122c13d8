"""A reply that carries rows, as JSON or as CSV. It is sent in batches, so a large table is never whole in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from veilmark_store.csv_text import write_csv


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    batches: Iterable[list[dict[str, Any]]]

    @classmethod
    def of_dicts(cls, rows: list[dict[str, Any]]) -> Self:
        return cls(list(dict.fromkeys(column for row in rows for column in row)), [rows])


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
            return StreamingResponse(_as_csv(rows), media_type="text/csv", headers={**(headers or {}), **download})
        ignored = self._request.state.ignored_parameters
        head = {**about, **({"ignored_parameters": ignored} if ignored else {}), "rows": []}
        return StreamingResponse(_as_json(head, rows), media_type="application/json", headers=headers)


Reply = Annotated[RowReply, Depends()]


def _as_json(head: dict[str, Any], rows: Rows) -> Iterator[bytes]:
    yield to_json(head).removesuffix(b"]}")
    for number, batch in enumerate(filter(None, rows.batches)):
        yield b"," * (number > 0) + to_json(batch, inf_nan_mode="null")[1:-1]
    yield b"]}"


def _as_csv(rows: Rows) -> Iterator[str]:
    yield (header := write_csv(rows.columns, []))
    for batch in filter(None, rows.batches):
        yield write_csv(rows.columns, (map(row.get, rows.columns) for row in batch)).removeprefix(header)
