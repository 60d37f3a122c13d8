"""What the readers of tables' logs share."""

import re
from importlib.util import find_spec

from veilmark_store.errors import BadData
from veilmark_store.inputs.partitions import Partitions
from veilmark_store.locations import resolve, respelled

# A table's live files by location, each with its `InputFile.logged`.
Snapshot = dict[str, Partitions | None]


def located(uri: str, root: str) -> str:
    """A path from a table's log, spelled as the table's `root` is."""
    if local := re.match(r"file:(//)?(?=/)|(?=/)", uri):
        return uri[local.end() :]
    return respelled(resolve(uri), like=root) if "://" in uri else f"{root}/{uri}"


def require(package: str, name: str, root: str) -> None:
    if find_spec(package) is None:
        raise BadData(
            f"{root} holds a table in {name} format, whose files keep old rows. Reading it needs the extra "
            f"veilmark[{name.lower()}]: run `pip install '.[{name.lower()}]'` in Veilmark's folder"
        )


def unreadable(name: str, root: str, cause: str, remedy: str = "") -> BadData:
    advice = f"{remedy}, or export" if remedy else "Export"
    return BadData(f"the {name} table at {root} cannot be read: {cause}. {advice} its rows to a folder of Parquet")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
