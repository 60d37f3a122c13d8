"""Whether operators have drained or paused a store's runs. It is kept in the store, so losing Redis lifts nothing."""

from typing import Literal

from veilmark_store.errors import Delayed
from veilmark_store.objects import Objects
from veilmark_store.runs.events import Event

Mode = Literal["running", "draining", "paused"]

_FOLDER = "holds"


class Hold(Event):
    mode: Mode


def mode_of(objects: Objects) -> Mode:
    keys = objects.keys(_FOLDER)
    return Hold.decode(objects.read(keys[-1]), keys[-1]).mode if keys else "running"


def set_mode(objects: Objects, mode: Mode) -> None:
    while mode_of(objects) != mode:
        objects.create(f"{_FOLDER}/{len(objects.keys(_FOLDER)) + 1:06}.json", Hold(mode=mode).encode())


def check_not_held(objects: Objects, *, charged: bool) -> None:
    """Raise `Delayed` if runs are paused, or if they are draining and this one is not charged yet."""
    mode = mode_of(objects)
    if mode == "paused" or (mode == "draining" and not charged):
        raise Delayed(f"the store's runs are {mode}; `veilmark resume` lets them go on")
