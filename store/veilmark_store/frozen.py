"""The base of records and of a spec's tables."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """A model that never changes, and so may have cached properties."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic's own copy would keep the cached properties, which were worked out from the old fields."""
        copied = super().model_copy(update=update, deep=deep)
        for name in vars(self).keys() - type(self).model_fields.keys():
            del vars(copied)[name]
        return copied
