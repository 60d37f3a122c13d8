"""Listed values that no row can match, since the spec also says that they stand for no value."""

from collections.abc import Iterable

from veilmark_store.errors import BadInput
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.labels import Labels
from veilmark_store.spec.release import Release


def check_listed_values(release: Release) -> None:
    """Raise `BadInput` for such a value. `Release` does not check this, so that old runs with one still open."""
    filters = [release.where, *(statistic.where for statistic in release.statistics)]
    for column, condition in (each for where in filters for each in where.items()):
        check_can_match(release.dataset, column, condition.values or (), "a filter's value")
    for statistic in release.statistics:
        role = f"a category of statistic {statistic.name!r}"
        for column, categories in (each for _, value in statistic if isinstance(value, dict) for each in value.items()):
            if isinstance(categories, Categories):
                check_can_match(release.dataset, column, categories.values or (), role)
    if release.regions and release.regions.column:
        check_can_match(release.dataset, release.regions.column, release.regions.values or (), "a region")
    check_public_lists(release)


def check_public_lists(release: Release) -> None:
    """The same for the codes of the lists that have been read."""
    for statistic in release.statistics:
        for column, listed in statistic.listed_columns.items():
            if release.dataset.missing_for(column):  # a long list is slow to check
                check_can_match(release.dataset, column, listed.codes or (), f"a code of statistic {statistic.name!r}")


def check_can_match(csv: CsvFormat, column: str, values: Iterable[str], role: str) -> None:
    labels = Labels(list(values), csv.decimal)
    if "" in labels.labels:
        raise BadInput(f"column {column!r}: {role} is blank, and a blank cell is no value, so no row would match it")
    for text in map(canonical, csv.missing_for(column)):
        position = labels.position(text)
        if position is not None and (text in labels.labels or text.lower() not in labels.aliases):
            raise BadInput(
                f"column {column!r}: {labels.labels[position]!r} is {role} and is also listed as missing, so no row "
                "would match it; where it stands for no value in other columns, list it for those under missing_in"
            )
