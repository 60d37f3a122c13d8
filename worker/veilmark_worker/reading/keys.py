"""SQL that reads a column as canonical text: a unit, an entity, a code or a category."""

from veilmark_store.spec.fields import POINT_ZERO
from veilmark_worker.reading.sql import literal
from veilmark_worker.reading.stored import FLOATS, INTEGERS, SPACES, Stored

_CLEAN_KEY = f"[^{SPACES}0-9-](.*[^{SPACES}])?|[0-9-]([^+.,]*[^{SPACES}+.,])?"
_SCIENTIFIC = r"[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]+"  # 1E5 alone may be a hexadecimal id
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
_TRAILING_ZEROS = r"\.0*$|(\.[0-9]*[1-9])0+$"


def key(column: Stored) -> str:
    """One text for each way of storing a key: 103378, 103378.0 and " 103378" are the same, and 007 keeps its zeros."""
    sql, raw, text = column.sql, column.raw, column.text
    if column.type in INTEGERS and not column.missing:
        return raw
    if column.type in FLOATS:
        rounded = column.refuse("which is too large for a float to hold exactly; store it as text or as an integer")
        return f"""CASE WHEN NOT isfinite({sql}) THEN NULL WHEN abs({sql}) >= {_EXACT_BELOW[column.type]} THEN {rounded}
            WHEN {sql} = trunc({sql}) THEN {sql}::BIGINT::VARCHAR ELSE {raw} END"""
    if column.is_decimal:
        return rf"regexp_replace(regexp_replace({raw}, '^(-?)\.', '\10.'), '{_TRAILING_ZEROS}', '\1')"
    rounded = column.refuse("a code that was turned into scientific notation; export the column as text")
    comma_zero = "^(-?[0-9]+),0*$" if column.csv.decimal == "," else "^(-?[0-9]+),00?$"  # 1,000 may be a thousand
    cleaned = rf"""CASE WHEN {column.is_clean(_CLEAN_KEY)} THEN {raw}
        WHEN regexp_full_match({text}, '{_SCIENTIFIC}') THEN {rounded}
        WHEN contains({raw}, '.') THEN regexp_replace({text}, {literal(POINT_ZERO)}, '\1')
        WHEN contains({raw}, ',') THEN regexp_replace({text}, '{comma_zero}', '\1')
        ELSE {text} END"""
    return f"nfc_normalize(replace({cleaned}, chr(0), '␀'))"  # which would end the text at a NUL


def numeric_key(column: Stored) -> str:
    """As `key`, with one text for each number: 007, +7 and 7 are the same, and so are 1,007 and 1007."""
    if column.type != "VARCHAR":
        return key(column)
    point, group = (",", ".") if column.csv.decimal == "," else (".", ",")
    separator = rf"[{group}'’\pZ]"
    number = f"[+-]?([0-9]+|[0-9]{{1,3}}({separator}[0-9]{{2,3}})*{separator}[0-9]{{3}})([{point}][0-9]*)?"
    plain = f"replace(regexp_replace({column.text}, {literal(separator)}, '', 'g'), ',', '.')"
    unpadded = rf"regexp_replace({plain}, '^(?:\+|(-))?0*([0-9])', '\1\2')"
    return rf"""CASE WHEN {column.is_clean("[1-9][0-9]*")} THEN {column.raw}
        WHEN regexp_full_match({column.text}, {literal(number)})
            THEN regexp_replace({unpadded}, '{_TRAILING_ZEROS}', '\1')
        ELSE regexp_replace({key(column)}, '^0+([0-9]+)$', '\1') END"""
