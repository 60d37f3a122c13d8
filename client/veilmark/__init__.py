"""Recurring statistics from confidential data, under differential privacy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilmark._akm import akm
    from veilmark._mwem import mwem
    from veilmark._place import place
    from veilmark._quantiles import quantiles
    from veilmark._run import Run, run
    from veilmark._series import series
    from veilmark._synthesize import synthesize
    from veilmark_engine.errors import BadInput, VeilmarkError
    from veilmark_steward.regions.cluster import cluster
    from veilmark_store.errors import Conflict, OverBudget

__all__ = [
    "BadInput",
    "Conflict",
    "OverBudget",
    "Run",
    "VeilmarkError",
    "akm",
    "cluster",
    "mwem",
    "place",
    "quantiles",
    "run",
    "series",
    "synthesize",
]

# Every other name is defined in the module `veilmark._NAME`.
_DEFINED_ELSEWHERE = {
    **dict.fromkeys(("BadInput", "Conflict", "OverBudget", "VeilmarkError"), "veilmark_store.errors"),
    "Run": "veilmark._run",
    "cluster": "veilmark_steward.regions.cluster",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that the command line starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'veilmark' has no attribute {name!r}")
    return getattr(import_module(_DEFINED_ELSEWHERE.get(name, f"veilmark._{name}")), name)


def __dir__() -> list[str]:
    return __all__
