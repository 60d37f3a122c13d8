"""Reading a file of places: a table with a column of codes, or a GeoNames postal dump."""

import csv
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import pandas as pd

from veilmark_store.errors import BadData, BadInput
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading import column_names, read_columns

_HEADERS = {
    "code": ("code", "zip", "zipcode", "zip_code", "postcode", "post_code", "postal_code", "postalcode", "fsa"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "lng", "long", "longitude"),
    "count": ("count",),
    "country": ("country", "country_code"),
    "state": ("state", "province", "state_code"),
    "name": ("city", "town", "place_name", "place", "name"),
}
_NUMBERS = ("lat", "lon", "count")
# The reader's advice names a spec's keys, which are flags here.
_SETTINGS = re.compile(r"\b(decimal|delimiter|encoding|missing|skip_rows|(?:header|quote|escape|multiline)(?= =))\b")
_GEONAMES_FIELDS = {0: "country", 1: "code", 2: "name", 4: "state", 9: "lat", 10: "lon"}
_GEONAMES_LINE = re.compile(rb"[A-Z]{2}(\t[^\t]*){11}")


@dataclass(frozen=True)
class Layout:
    """How a table is written. `columns` gives the header of a role (code, count, unit) where the user has named it."""

    columns: Mapping[str, str] = field(default_factory=dict)
    csv: CsvFormat | None = None


def read_places(path: Path, layout: Layout) -> pd.DataFrame:
    """The file's rows, with `code` and whichever of lat, lon, count, unit, country, state, name it has."""
    if not path.is_file():
        raise BadInput(f"there is no file {path}")
    try:
        rows = _read_geonames(path) if _is_geonames(path) else _read_table(path, layout)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except BadData as error:
        settings = dict.fromkeys(_SETTINGS.findall(str(error).replace(str(path), "")))
        flags = ", ".join(f"--{setting.replace('_', '-')}" for setting in settings)
        raise BadInput(f"{error} (for PLACES: {flags})" if flags else str(error)) from None
    if missing := [header for role, header in layout.columns.items() if role not in rows]:
        raise BadInput(f"{path} is a GeoNames dump, which has no column {missing[0]!r}; give it with --centres")
    rows = rows.dropna(how="all")
    if rows.empty:
        raise BadInput(f"{path} lists no places")
    if rows["code"].isna().any():
        raise BadInput(f"{path}: data row {rows['code'].isna().idxmax() + 1} has no code")  # type: ignore[operator]
    if len(formulas := rows["code"][rows["code"].str.match("[=+@]")]):
        raise BadInput(f"{path}: {formulas.iloc[0]!r} cannot be a code, as a spreadsheet would run it as a formula")
    return rows


def _read_table(path: Path, layout: Layout) -> pd.DataFrame:
    present = column_names(str(path), layout.csv)
    spelled = {re.sub(r"[ -]", "_", header.strip().lower()): header for header in present}
    usual = {
        role: spelled[header] for role, headers in _HEADERS.items() for header in headers[::-1] if header in spelled
    }
    headers = {**usual, **layout.columns}
    if "code" not in headers:
        raise BadInput(
            f"{path} has no column of codes among {', '.join(map(repr, present[:12]))}. Name it with --code; if these "
            "are not its columns, use --delimiter, --skip-rows or --header"
        )
    if ("lat" in headers) != ("lon" in headers):
        raise BadInput(f"{path} has only one of the columns lat and lon")
    table = read_columns(
        str(path),
        keys=list({header: None for role, header in headers.items() if role not in _NUMBERS}),
        numbers=[header for role, header in headers.items() if role in _NUMBERS],
        csv=layout.csv,
    )
    rows = pd.DataFrame({role: table[header].to_pandas(use_threads=False) for role, header in headers.items()})
    return rows.astype({role: float if role in _NUMBERS else str for role in rows})


def _is_geonames(path: Path) -> bool:
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() == ".zip"
    with path.open("rb") as file:
        return _GEONAMES_LINE.fullmatch(file.readline(4096)) is not None


def _read_geonames(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".txt":
            return _parse_geonames(path)
        with zipfile.ZipFile(path) as archive:
            dumps = [name for name in archive.namelist() if name.lower() != "readme.txt"]
            if len(dumps) != 1:
                raise ValueError("it should hold one file beside readme.txt")
            with archive.open(dumps[0]) as file:
                return _parse_geonames(file)
    except (ValueError, zipfile.BadZipFile) as error:
        raise BadInput(f"{path} cannot be read as a GeoNames postal dump: {error}") from None


def _parse_geonames(file: Path | IO[bytes]) -> pd.DataFrame:
    rows = pd.read_csv(
        file,
        sep="\t",
        header=None,
        usecols=list(_GEONAMES_FIELDS),
        dtype=str,
        quoting=csv.QUOTE_NONE,
        keep_default_na=False,
        na_values=[""],
    )
    return rows.rename(columns=_GEONAMES_FIELDS).astype({"lat": float, "lon": float})
