"""Which of a dataset's files a run reads, and whether they are all there."""

from dataclasses import dataclass

from veilmark_store.errors import BadData, BadInput, NotReady, SpecMismatch
from veilmark_store.inputs.files import InputFile
from veilmark_store.inputs.listing import Listing, find_marker, list_input
from veilmark_store.inputs.partitions import months_held, partition_day, partition_months
from veilmark_store.inputs.storage import pin
from veilmark_store.list_file import parse_list
from veilmark_store.objects import open_objects
from veilmark_store.periods import Period, month_start, month_text, window_of
from veilmark_store.records import now
from veilmark_store.region_map import MAX_MAP_BYTES, RegionMap
from veilmark_store.spec import Release
from veilmark_store.spec.contradictions import check_can_match, check_public_lists

_NO_FILE = "there is no data file at the spec's dataset.path"


@dataclass(frozen=True)
class RunInput:
    listing: Listing
    files: list[InputFile]  # those that can hold rows of the window


def find_input(release: Release, period: str, *, complete: bool = True) -> RunInput:
    """Find the files that a run of this period reads. If they must be `complete` and are not, raise `NotReady`."""
    dataset, window = release.dataset, window_of(release, period)
    if complete and window and now() < Period.parse(period).end_in(dataset.timezone):
        raise NotReady("period", f"{period} is not over" + f" in {dataset.timezone}" * (dataset.timezone != "UTC"))
    if complete and dataset.ready and not find_marker(dataset.path, _filled_in(dataset.ready, period)):
        if _holds_nothing(dataset.path):  # a mistyped path, or an input that has never been delivered
            raise NotReady("path", _NO_FILE)
        raise NotReady("marker", f"the ready marker for {period} is missing")
    listing = list_input(dataset.path)
    if not listing.files:
        raise SpecMismatch(f"there is no Parquet or CSV file with any content at {dataset.path}", _NO_FILE)
    if window is None or dataset.time is None:
        return RunInput(listing, listing.files)
    held = {file: months_held(file.partitions, dataset.time) for file in listing.files}
    if complete and None not in held.values():
        marked = (partition_months(marker, dataset.time) for marker in listing.markers)
        covered = {month for months in {*held.values(), *marked} for month in months or ()}
        if absent := [month_text(month) for month in window if month not in covered]:
            raise NotReady("partition", f"the window has no partition for {', '.join(absent[:12])}")
    within = {file for file, months in held.items() if months is None or _overlap(months, window)}
    return RunInput(listing, sorted(within | _at_the_edges(held, window, dataset.time, dataset.timezone)))


def _holds_nothing(path: str) -> bool:
    try:
        return not list_input(path).files
    except BadData:  # something is there, and may be half written
        return False


def _at_the_edges(held: dict[InputFile, range | None], window: range, time: str, zone: str) -> set[InputFile]:
    """The files of the partitions next to the window that may hold some of its rows.

    Partitions are often cut in UTC, so the window's last evening or first morning can lie in a neighbouring one.
    """

    def days_in(month: int) -> dict[InputFile, int | None]:
        return {file: partition_day(file.partitions, time) for file, months in held.items() if month in (months or ())}

    files = set()
    if month_start(window.stop, zone) > month_start(window.stop):
        files |= {file for file, day in days_in(window.stop).items() if day in (None, 1)}
    if month_start(window.start, zone) < month_start(window.start):
        days = days_in(window.start - 1)
        last = max(filter(None, days.values()), default=None)
        files |= {file for file, day in days.items() if day in (None, last)}
    return files


def region_map_of(release: Release) -> RegionMap:
    regions = release.regions
    if regions is None:
        return RegionMap.of_values(["all"])
    if regions.map is None:
        return RegionMap.of_values(regions.values or regions.size_bands)
    found = RegionMap.parse(_public_file(regions.map, "region map"), regions.map, regions.map_levels)
    check_can_match(release.dataset, regions.column or "", found.codes, "a code in the region map")
    return found


def settings_with_lists(release: Release) -> Release:
    """The release's settings, with the codes that the files of its public lists hold now."""
    read = release.with_lists(
        lambda each: parse_list(_public_file(each.path, "list"), each.path) if each.path else each
    )
    check_public_lists(read)
    return release.settings().model_copy(update={"statistics": read.statistics})


def _public_file(location: str, noun: str) -> bytes:
    file = pin(location)
    if file is None:
        raise BadInput(f"the {noun} {location} does not exist")
    if file.size > MAX_MAP_BYTES:
        raise BadInput(f"the {noun} {location} is over the limit of {MAX_MAP_BYTES // 2**20} MiB")
    folder, _, name = location.rpartition("/")
    return open_objects(folder or "/").read(name)


def _filled_in(marker: str, period: str) -> str:
    year, _, month = period.partition("-")
    return marker.replace("{period}", period).replace("{year}", year).replace("{month}", month)


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop
