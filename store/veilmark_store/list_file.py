"""Reading a public list of codes from its CSV file."""

from veilmark_store.csv_text import plain
from veilmark_store.errors import BadInput
from veilmark_store.region_map import csv_rows
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.public_list import MAX_CODES, PublicList


def parse_list(data: bytes, source: str) -> PublicList:
    """The column code and, if there is one, the column group. The list does not keep the file's location."""
    groups: dict[str, str | None] = {}
    for line, row in csv_rows(data, source, ("code",)):
        code, group = canonical(plain(row["code"])), canonical(plain(row["group"])) if "group" in row else None
        if "" in (code, group):
            raise BadInput(f"{source}, line {line}: the {'group' if code else 'code'} is empty")
        if code in groups:
            raise BadInput(f"{source}, line {line}: the code {code} is repeated")
        groups[code] = group
    if not 0 < len(groups) <= MAX_CODES:
        raise BadInput(f"{source} must list between 1 and {MAX_CODES:,} codes")
    return PublicList(path="-", codes=tuple(groups), groups=tuple(filter(None, groups.values())))
