"""The value "auto", for a cap or for bounds that the data choose."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidatorFunctionWrapHandler, WrapValidator

from veilmark_engine.calibration.shares import WIDEST

AUTO = "auto"
LARGEST_CAP = 100_000


class AutoCap(int):
    """`max_weight = "auto"`. As a number it is 1 until a run has chosen a cap, and then that cap.

    Rows are weighed for a draw, and its noise is sized, by this one number, so the two cannot disagree.
    """


class ScaledCap(int):
    """A `max_weight` with `large_units = "scale"`: it sizes the noise, and every row keeps its full weight."""


class AutoBounds(tuple[float, float]):
    """`bounds = "auto"`. As a pair it is the widest bounds, which are public."""


def cap_setting(cap: int) -> int | str:
    """A cap as a spec writes it."""
    return AUTO if isinstance(cap, AutoCap) else cap


def cap_label(cap: int) -> str:
    """Text that tells apart the caps that a study tries."""
    return f"{cap} scaled" if isinstance(cap, ScaledCap) else str(cap_setting(cap))


def _cap(given: Any) -> int:
    if given == AUTO:
        return AutoCap(1)
    if isinstance(given, bool) or not isinstance(given, int) or not 1 <= given <= LARGEST_CAP:
        raise ValueError(f'must be a whole number from 1 to {LARGEST_CAP:,}, or "auto"')
    return given


def _bounds(given: Any, as_pair: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(given, AutoBounds) or given == AUTO:
        return AutoBounds((-WIDEST, WIDEST))
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError('give two numbers, [lowest, highest], chosen without looking at the data; or "auto"')
    return as_pair(given)


def _bounds_setting(bounds: tuple[float, float]) -> tuple[float, float] | str:
    return AUTO if isinstance(bounds, AutoBounds) else bounds


Cap = Annotated[int, PlainValidator(_cap), PlainSerializer(cap_setting)]
Bounds = Annotated[tuple[float, float], WrapValidator(_bounds), PlainSerializer(_bounds_setting)]
