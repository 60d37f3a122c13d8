"""Reading a spec from TOML, with errors that name the key."""

import os
import tomllib
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from veilmark_store.errors import BadInput
from veilmark_store.locations import resolve
from veilmark_store.spec.contradictions import check_listed_values
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import Section
from veilmark_store.spec.release import AnyStatistic, Release

MAX_SPEC_BYTES = 2 * 2**20
_KINDS = [name for kind in get_args(AnyStatistic) for name in get_args(kind.model_fields["kind"].annotation)]


def load_spec(path: str | os.PathLike[str]) -> Release:
    """The release in a TOML file, with its paths made absolute. No other file is opened."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise BadInput(f"{path} is over the limit of {MAX_SPEC_BYTES // 2**20} MiB for a spec")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Decimal)
    except OSError as error:
        raise BadInput(f"cannot read the spec {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    return parse_spec(content, path.absolute().parent, str(path))


def parse_spec(content: dict[str, Any], folder: Path, source: str = "the spec") -> Release:
    try:
        release = Release.model_validate(content)
    except ValidationError as invalid:
        # A list whose only item is bad is also reported as empty; that adds nothing.
        errors = [error for error in invalid.errors() if error["type"] != "too_short"] or invalid.errors()
        problems = dict.fromkeys(_explain(error, content) for error in errors[:10])
        raise BadInput(f"{source}: " + "; ".join(problems)) from None
    release = release.with_lists(lambda each: each.located(folder))
    check_listed_values(release)
    dataset, regions = release.dataset, release.regions
    places = {"path": resolve(dataset.path, folder), "store": dataset.store and resolve(dataset.store, folder)}
    if regions and regions.map:
        regions = regions.model_copy(update={"map": resolve(regions.map, folder)})
    return release.model_copy(update={"dataset": dataset.model_copy(update=places), "regions": regions})


def parse_csv_format(settings: dict[str, Any]) -> CsvFormat:
    """The dataset's keys for reading CSV, as a command's options give them."""
    try:
        return CsvFormat.model_validate(settings)
    except ValidationError as invalid:
        raise BadInput(_explain(invalid.errors()[0], settings)) from None


def _explain(error: ErrorDetails, content: dict[str, Any]) -> str:
    location = [str(part) for part in error["loc"]]
    subject = ""
    if location[:1] == ["statistic"] and len(location) > 1:
        position = int(location[1])
        given = content["statistic"][position]
        subject = f"statistic {given.get('name', position + 1) if isinstance(given, dict) else position + 1!r}: "
        location = location[3:]
    key = ".".join(location)
    match error["type"]:
        case "missing" if not key[-1:].isdigit():
            return f"{subject}{key} is missing"
        case "extra_forbidden":
            return f"{subject}unknown key {key}{_suggestion(location[-1])}"
        case "union_tag_invalid" | "union_tag_not_found":
            return f"{subject}kind must be one of {', '.join(_KINDS)}"
        case "tuple_type" if key == "statistic":
            return "write each statistic under [[statistic]], with double brackets"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("Tuple", "the list")
    return subject + (f"{key}: " if key else "") + message.replace("valid tuple", "list")


def _suggestion(key: str) -> str:
    known = _keys(Section)
    if key in known:
        return " (it belongs in another table or kind of statistic; top-level keys go above the first [table])"
    return "".join(f" (did you mean {match}?)" for match in get_close_matches(key.lower(), known, n=1))


def _keys(section: type[Section]) -> set[str]:
    own = {field.alias or name for name, field in section.model_fields.items()}
    return own.union(*(_keys(subclass) for subclass in section.__subclasses__()))
