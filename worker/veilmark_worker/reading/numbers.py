"""SQL that reads a column as a double, and refuses what it would have to guess."""

from veilmark_store.spec.dataset import MICROSECONDS
from veilmark_worker.reading.sql import literal
from veilmark_worker.reading.stored import FLOATS, INTEGERS, Stored

_EXACT_DIGITS = 15  # of a decimal that converts straight to the nearest double


def number(column: Stored) -> str:
    """The double nearest to the number as it prints, so that it compares with a spec's edges as a reader expects."""
    if column.type not in (*INTEGERS, *FLOATS, "BOOLEAN") and not column.is_decimal:
        return _number_in_text(column)
    double = f"{column.sql}::DOUBLE"
    is_long = column.is_decimal and int(column.type.removeprefix("DECIMAL(").partition(",")[0]) > _EXACT_DIGITS
    if column.type == "FLOAT":  # 2.1 in 32 bits widens to 2.0999999
        double = f"CASE WHEN {column.sql} = trunc({column.sql}) THEN {double} ELSE {column.raw}::DOUBLE END"
    elif is_long:
        double = f"{column.raw}::DOUBLE"
    double = f"nullif({double}, 'NaN'::DOUBLE)"
    return f"CASE WHEN {column.is_present(column.raw)} THEN {double} END" if column.missing else double


def _number_in_text(column: Stored) -> str:
    text, csv = column.text, column.csv
    point, group = (",", ".") if csv.decimal == "," else (".", ",")
    signed = rf"regexp_replace(replace({text}, '−', '-'), '^\((.*)\)$', '-\1')"
    bare = rf"regexp_replace({signed}, '^(-?)\s*\p{{Sc}}\s*|[\s\pZ]*\p{{Sc}}$', '\1')"
    thousands = rf"[{group}'’\pZ]"
    grouped = rf"[+-]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+([{point}][0-9]*)?"
    ungrouped = f"regexp_replace({bare}, {literal(thousands)}, '', 'g')"
    refusal = column.refuse(
        f"which is not a number; if it stands for no value, list it under {csv.where_to_list_missing(column.name)}, "
        f'or set decimal = "{group}" if that is its mark, or duration_unit if it is a length of time'
    )
    if csv.duration_unit:
        refusal = f"coalesce({_duration(text)} / {MICROSECONDS[csv.duration_unit]}, {refusal})"
    ambiguous = ""
    if column.semicolons and csv.decimal is None:
        unclear = column.refuse('which is ambiguous; set decimal = "." or decimal = ","')
        ambiguous = f"WHEN regexp_full_match({bare}, '[+-]?[1-9][0-9]{{0,2}}[.,][0-9]{{3}}') THEN {unclear}"
    direct = f"try_cast({column.raw} AS DOUBLE)"
    return f"""CASE {_clean_number(column, point, bool(ambiguous))} ELSE nullif(CASE
        WHEN {text} IS NULL THEN NULL {ambiguous}
        WHEN {direct} IS NOT NULL AND NOT contains({text}, '{group}') THEN {direct}
        WHEN regexp_full_match({bare}, {literal(grouped)}) THEN replace({ungrouped}, ',', '.')::DOUBLE
        WHEN contains({text}, '{group}') THEN {refusal}
        WHEN lower({text}) IN ('true', 'false') THEN (lower({text}) = 'true')::DOUBLE
        ELSE coalesce(try_cast(replace({bare}, ',', '.') AS DOUBLE), {refusal}) END, 'NaN'::DOUBLE) END"""


def _clean_number(column: Stored, point: str, ambiguous: bool) -> str:
    decimals = "[0-9]{1,2}" if ambiguous else "[0-9]+"
    text = column.raw if point == "." else f"replace({column.raw}, ',', '.')"
    return f"WHEN {column.is_clean(f'-?[0-9]{{1,30}}([{point}]{decimals})?')} THEN {text}::DOUBLE"


def _duration(text: str) -> str:
    """The microseconds in text such as `10 days 01:30:00`, as pandas and PostgreSQL write it, or else null."""
    pattern = r"-?[0-9]{1,9} days?(,? [+-]?[0-9]+:[0-9]{2}:[0-9.]+)?|-?[0-9]+:[0-9]{2}:[0-9.]+"
    interval = f"try_cast(translate({text}, '+,', '') AS INTERVAL)"
    return f"(CASE WHEN regexp_full_match({text}, '{pattern}') THEN epoch({interval}) * 1e6 END)"
