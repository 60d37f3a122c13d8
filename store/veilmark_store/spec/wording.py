"""The keys of a spec that say how its figures are shown to readers. None of them changes a run's answer."""

from typing import Annotated, Self

from pydantic import Field

from veilmark_store.spec.fields import ColumnName, Key, Name, Section

Label = Annotated[str, Field(min_length=1, max_length=200)]
Description = Annotated[str, Field(min_length=1, max_length=2000)]
Affix = Annotated[str, Field(max_length=30)]


class Wording(Section):
    """A statistic's words for readers."""

    label: Label | None = None
    description: Description | None = None
    prefix: Affix = ""
    suffix: Affix = ""
    column_labels: dict[ColumnName, Label] = Field(default_factory=dict)
    category_labels: dict[ColumnName, dict[Key, Label]] = Field(default_factory=dict)
    query_labels: dict[Name, Label] = Field(default_factory=dict)

    def without_wording(self) -> Self:
        return self.model_copy(update=dict(Wording()))

    def column_label(self, column: str) -> str:
        return self.column_labels.get(column, in_words(column))


def in_words(name: str) -> str:
    """What a reader sees of a name that has no label: "sales_volume" becomes "sales volume"."""
    return name.replace("_", " ").strip() or name
