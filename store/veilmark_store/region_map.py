"""Which public code belongs to which region."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

from veilmark_store.csv_text import delimiter_of, plain, write_csv
from veilmark_store.errors import BadInput
from veilmark_store.postcodes import postcode_key
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.regions import MAX_REGIONS

MAX_MAP_BYTES = 64 * 2**20


@dataclass(frozen=True)
class RegionMap:
    codes: dict[str, str]
    centres: dict[str, tuple[float, float]] = field(default_factory=dict)  # latitude and longitude, by code
    levels: dict[str, dict[str, str]] = field(default_factory=dict)  # coarse to fine: where each region lies

    @classmethod
    def of_values(cls, values: tuple[str, ...] | list[str]) -> Self:
        return cls({value: value for value in values})

    @classmethod
    def parse(cls, data: bytes, source: str, levels: Sequence[str] = ()) -> Self:
        """Read a CSV file with the columns code, region and those of `levels`, and optionally lat and lon."""
        codes: dict[str, str] = {}
        centres: dict[str, tuple[float, float]] = {}
        rows = csv_rows(data, source, ("code", "region"))
        for line, row in rows:
            code, region = canonical(plain(row["code"])), plain(row["region"])
            if not code or not region:
                raise BadInput(f"{source}, line {line}: both a code and a region are needed")
            if code in codes:
                raise BadInput(f"{source}, line {line}: the code {code} is repeated; a code belongs to one region")
            codes[code] = region
            if row.get("lat") and row.get("lon"):
                try:
                    centres[code] = (_degrees(row["lat"]), _degrees(row["lon"]))
                except ValueError:
                    raise BadInput(f"{source}, line {line}: lat and lon must be degrees") from None
        if not 0 < len(set(codes.values())) <= MAX_REGIONS:
            raise BadInput(f"{source} must name between 1 and {MAX_REGIONS:,} regions")
        return cls(codes, centres, _nested_levels(rows, source, levels))

    def to_csv(self) -> bytes:
        def row(code: str, region: str) -> tuple[object, ...]:
            centre = self.centres.get(code, ("", "")) if self.centres else ()
            return (code, region, *(level[region] for level in self.levels.values()), *centre)

        header = ["code", "region", *self.levels, *(("lat", "lon") if self.centres else ())]
        return write_csv(header, (row(code, region) for code, region in self.codes.items())).encode()

    @cached_property
    def regions(self) -> list[str]:
        return list(dict.fromkeys(self.codes.values()))

    def region_of(self, code: str) -> str | None:
        """The region of that very code, else of another spelling of the same postcode."""
        return self.codes.get(code) or self._by_postcode.get(postcode_key(code))

    @cached_property
    def _by_postcode(self) -> dict[str, str | None]:
        regions: dict[str, str | None] = {}
        for code, region in self.codes.items():
            key = postcode_key(code)
            # A map that splits one zip by ZIP+4 says nothing about the rest of that zip.
            regions[key] = self.codes.get(key) or (region if regions.get(key, region) == region else None)
        return regions


def _nested_levels(
    rows: list[tuple[int, dict[str, str]]], source: str, levels: Sequence[str]
) -> dict[str, dict[str, str]]:
    for level in levels:
        if level not in rows[0][1]:
            raise BadInput(f"{source} has no column for the level {level!r}; it has {', '.join(rows[0][1])}")
    for outer, inner in pairwise([*levels, "region"]):
        holders: dict[str, str] = {}
        for line, row in rows:
            name, holder = plain(row[inner]), plain(row[outer])
            if not holder:
                raise BadInput(f"{source}, line {line}: the {outer} is empty")
            if holders.setdefault(name, holder) != holder:
                raise BadInput(
                    f"{source}, line {line}: the {inner} {name} lies in both {holders[name]} and {holder}; "
                    f"each must lie in one {outer}, and the levels must be listed from coarse to fine"
                )
    return {level: {plain(row["region"]): plain(row[level]) for _, row in rows} for level in levels}


def _degrees(text: str) -> float:
    if not abs(degrees := float(text.replace(",", "."))) <= 360:
        raise ValueError(text)
    return degrees


def csv_rows(data: bytes, source: str, needed: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each line's number and its cells, by the header's names in lower case."""
    header, rows = csv_table(data, source, needed)
    names = [name.lower() for name in header]
    return [(line, dict(zip(names, cells, strict=True))) for line, cells in rows]


def csv_table(data: bytes, source: str, needed: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header as it is written, and each further line's number and cells."""
    try:
        text = data.decode("utf-8-sig")
        first_line = "".join(text.lstrip().splitlines()[:1])
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter_of(first_line), skipinitialspace=True, strict=True
        )
        rows = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except UnicodeDecodeError:
        raise BadInput(f"{source} is not UTF-8; save it as CSV UTF-8") from None
    except csv.Error:
        raise BadInput(f"{source}, line {reader.line_num}: a cut or badly quoted line") from None
    header = rows[0][1] if rows else []
    if any([each.lower() for each in header].count(name) != 1 for name in needed):
        columns = f"the column{'s' * (len(needed) > 1)} {' and '.join(needed)}"
        raise BadInput(f"{source} must begin with a header that names {columns}; remove any title")
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise BadInput(f"{source}, line {line}: {len(cells)} fields, where the header has {len(header)}")
    return header, [(line, cells[: len(header)]) for line, cells in rows[1:]]
