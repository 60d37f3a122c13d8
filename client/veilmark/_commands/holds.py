"""The commands that hold a store's runs, and let them go on."""

from typing import TYPE_CHECKING, Annotated

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_engine.errors import BadInput, VeilmarkError

if TYPE_CHECKING:
    from veilmark_store.holds import Mode
    from veilmark_store.objects import Objects


def drain(
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the charged runs.")] = 3600,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Charge no more runs, and wait until those that are charged are published."""
    from veilmark_steward.run.draining import charged_and_open

    objects = _set(store, "draining")
    if runs := charged_and_open(objects, wait):
        raise VeilmarkError(
            f"the store is draining, and these charged runs are still open: {', '.join(map(str, runs))}"
        )
    _tell(objects, "drained", "No charged run is under way, and none will be charged until `veilmark resume`.", as_json)


def pause(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Send no more tasks for any run. Those that have been sent still finish."""
    _tell(_set(store, "paused"), "paused", "No task will be sent until `veilmark resume`.", as_json)


def resume(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """End a drain or a pause."""
    _tell(_set(store, "running"), "running", "Runs go on.", as_json)


def _set(store: str | None, mode: "Mode") -> "Objects":
    from veilmark_steward.run.stores import store_for
    from veilmark_store.holds import set_mode

    objects = store_for(store)
    # Holding a mistyped store would leave the real one running while the operator believes that it has stopped.
    if not objects.folders("runs") and not objects.keys("holds"):
        raise BadInput(f"the store {objects.url} has no runs; name the right one with --store")
    set_mode(objects, mode)
    return objects


def _tell(objects: "Objects", status: str, meaning: str, as_json: bool) -> None:
    if as_json:
        print_json({"status": status, "store": objects.url})
    else:
        print(f"The store {objects.url} is {status}. {meaning}")
