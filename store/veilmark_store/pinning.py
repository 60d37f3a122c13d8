"""A spec's `dataset.store`, which keeps a dataset from getting a second budget in a second store."""

import os
from pathlib import Path

from veilmark_store.errors import BadInput
from veilmark_store.locations import is_remote, resolve
from veilmark_store.spec.dataset import Dataset

DEFAULT_STORE = "veilmark-store"


def check_pin(dataset: Dataset, store: str) -> str | None:
    """Refuse another store than the one that the spec pins, or return a warning if it may be used.

    A spec that Veilmark wrote with no store given pins the default folder. That pin gives way while the folder holds
    no ledger for the dataset, since nothing has been spent there.
    """
    if dataset.store is None or (pinned := resolve(dataset.store)) == resolve(store):
        return None
    clash = f"the spec keeps dataset {dataset.name} in the store {pinned}, not in {resolve(store)}"
    if is_remote(pinned) or Path(pinned).name != DEFAULT_STORE or _may_hold_a_ledger(Path(pinned), dataset.name):
        raise BadInput(f"{clash}; leave out --store and VEILMARK_STORE, or move the store and change dataset.store")
    return f"{clash}. Set dataset.store to the latter, or a run that names no store will open a second budget."


def _may_hold_a_ledger(store: Path, dataset: str) -> bool:
    """Whether the store has this dataset's ledger, or might have.

    It might if the folder around it is absent, unreadable or empty, as an unmounted disk is.
    """
    try:
        return not os.listdir(store.parent) or (store / "ledger" / dataset).exists()
    except OSError:
        return True
