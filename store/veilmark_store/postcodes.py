"""Reducing the spellings of a postcode to one."""

import re

_ZIP_PLUS_FOUR = re.compile(r"([0-9]{3,5})[- ]?[0-9]{4}")
_ZIP = re.compile(r"[0-9]{3,5}")
_CANADIAN = re.compile(r"([A-Z][0-9][A-Z])(?:[- ]?[0-9][A-Z][0-9])?", re.IGNORECASE)


def postcode_key(code: str) -> str:
    """The five-digit zip or the Canadian FSA that `code` is a spelling of. Other text is unchanged."""
    if _ZIP.fullmatch(code):
        return code.zfill(5)
    if match := _ZIP_PLUS_FOUR.fullmatch(code):
        return match[1].zfill(5)
    if match := _CANADIAN.fullmatch(code):
        return match[1].upper()
    return code
