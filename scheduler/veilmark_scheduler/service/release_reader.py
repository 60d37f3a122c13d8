"""One release as one token may see it. Routes get published figures from here alone, so none can skip a limit."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import pyarrow as pa
from fastapi import HTTPException

from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.row_replies import Rows
from veilmark_scheduler.service.tables import ShelvedBytes, ShelvedTable
from veilmark_scheduler.service.tokens import Caller
from veilmark_store.errors import BadInput, NotFound
from veilmark_store.published import Published, oldest_first
from veilmark_store.published_regions import Region
from veilmark_store.runs.identity import RunId, check_names
from veilmark_store.runs.status import PUBLISHED_STATES, RunStatus
from veilmark_store.series import Selection, newest_runs, series_in_parts
from veilmark_store.spec.fields import amount, decimal_text

MAX_SERIES_ROWS_AT_ONCE = 1_000_000  # of one run's tier, and of one region over all periods


class ReleaseReader:
    """`epsilon`, `region` and `level` are as the caller typed them. None means all that the token may read."""

    def __init__(self, service: Scheduler, caller: Caller, name: str) -> None:
        if not caller.may_read(name, service.catalog.store_of_release(name)):
            raise HTTPException(403, "this token may not read that release")
        check_names(name)
        self.name, self.caller = name, caller
        self._service, self._watch = service, service.watch_of(name)

    def runs(self, period: str | None = None) -> list[RunStatus]:
        """The runs, by period and revision. A customer sees only published ones, as a failure may reveal the budget."""
        self._watch.check()
        found = self._watch.statuses.all(self.name, period)
        return [each for each in found if each.state in PUBLISHED_STATES or not self.caller.customer]

    def published(self, period: str, revision: int | None = None) -> Published:
        """That revision, or else the newest that is published."""
        self._watch.check()
        return Published.find(self._watch.objects, self.name, period, revision)

    def latest(self) -> Published:
        """The newest run that is not withdrawn or, if all are, the newest."""
        runs = [each for each in self.runs() if each.state in PUBLISHED_STATES]
        if not runs:
            raise NotFound(f"no run of {self.name} is published")
        revisions: dict[str, list[RunId]] = defaultdict(list)
        for each in runs:
            revisions[each.run.period].append(each.run)
        periods = oldest_first(list(revisions), revisions.__getitem__, self._watch.published)
        place = {period: number for number, period in enumerate(periods)}
        newest = max(runs, key=lambda each: (each.state == "published", place[each.run.period], each.run))
        return self._watch.published(newest.run)

    def tiers(self, published: Published, epsilon: str | None = None) -> list[Fraction]:
        asked = None if epsilon is None else amount(epsilon, "epsilon")
        if asked is not None and not self.caller.may_read_tier(asked):
            raise self._held_to_tiers()
        readable = list(filter(self.caller.may_read_tier, published.manifest.tiers))
        if not (tiers := [tier for tier in readable if asked in (None, tier)]):
            others = ", ".join(map(decimal_text, readable)) or "none that this token may read"
            raise NotFound(f"{published.run} has no such tier; it has {others}")
        return tiers

    def regions(self, published: Published, region: str | None = None, level: str | None = None) -> set[Region] | None:
        """The regions that were asked for and may be read, or None for every one of the run's."""
        if region is None and level is None and not self.caller.regions:
            return None
        known = self._service.tables.regions(published)
        if self.caller.regions:
            # Where a state and a region share a name, the token has the finer one.
            own = {each for typed in self.caller.regions for each in known.lookup(typed)[-1:]}
            chosen = own.union(known.whole, *map(known.above, own))
            if region is not None:
                chosen &= set(known.lookup(region))
            if not chosen:  # the same reply whether or not the region exists, and no other's name in it
                raise HTTPException(403, f"this token may only read the regions {', '.join(self.caller.regions)}")
        else:
            chosen = set(known if region is None else known.find(region))
        if level is not None:
            wanted = known.level(level)
            if not (chosen := {each for each in chosen if each.level == wanted}):
                raise NotFound(f"there is no such region at the level {wanted}")
        return chosen

    def finest_rows(
        self, published: Published, statistic: str, epsilon: str, region: str | None, level: str | None
    ) -> tuple[Region, pa.Table]:
        """The one region that is meant and its rows in one tier, for a route that computes something from them."""
        paths, known = self._paths(published, statistic, epsilon), self._service.tables.regions(published)
        # A token that is held to one region also gets the levels above it.
        regions = self.regions(published, region, level) or set(known)
        finest = max((each.level for each in regions), key=known.levels.index)
        meant, *others = (each for each in regions if each.level == finest)
        if others:
            raise BadInput('give a "region": its name, or a code in it')
        schema, pieces = self._pieces(published, paths, {meant})
        return meant, pa.concat_tables([schema.empty_table(), *pieces])

    def rows(
        self, published: Published, statistic: str, epsilon: str | None, region: str | None, level: str | None
    ) -> Rows:
        """The rows that were asked for and may be read, decoded as they are sent. Small tables come from Redis."""
        paths, regions = self._paths(published, statistic, epsilon), self.regions(published, region, level)
        if regions is None:
            copies = [copy for path in paths if (copy := self._service.view.small_table(published, path))]
            if len(copies) == len(paths):
                return Rows.of_json(copies)
            for path in paths:
                table = self._service.tables.table(published, path)
                self._service.view.refill(published, path, table.num_rows)
        return Rows.of_pieces(*self._pieces(published, paths, regions))

    def newest_runs(self) -> list[Published]:
        """The newest published revision of each period, oldest period first."""
        self._watch.check()
        if not (runs := newest_runs(self._watch.objects, self.name)):
            raise NotFound(f"no run of {self.name} is published")
        return runs

    def series(
        self, runs: list[Published], statistic: str, epsilon: str | None, region: str | None, level: str | None
    ) -> Rows:
        """The rows that `rows` would give in each of these runs, with their trends."""
        selection = Selection(
            lambda run: self.tiers(run, epsilon),
            lambda run: self.regions(run, region, level),
            (BadInput, HTTPException),
        )
        table = ShelvedTable(*series_in_parts(runs, statistic, selection, MAX_SERIES_ROWS_AT_ONCE))
        return Rows.of_pieces(table.schema, table.pieces())

    def files(self, published: Published) -> list[str]:
        """The paths of the files that the token may have.

        A file holds a whole tier, so a token that is held to regions gets none. The report and the statement tell
        what the dataset has spent, so a customer gets tables only.
        """
        folders = tuple(
            f"{decimal_text(tier)}/" for tier in published.manifest.tiers if self.caller.may_read_tier(tier)
        )
        suffixes = (".csv", ".parquet") if self.caller.customer else ""
        paths = () if self.caller.regions else published.manifest.files
        return [path for path in paths if path.startswith(folders) and path.endswith(suffixes)]

    def file(self, published: Published, path: str) -> ShelvedBytes:
        if path in self.files(published):
            return self._service.tables.file(published, path)
        if self.caller.customer:
            raise HTTPException(403, "this token may not have that file; results/STATISTIC?format=csv gives its rows")
        raise (
            self._held_to_tiers() if path in published.manifest.files else NotFound(f"{published.run} has no such file")
        )

    def _paths(self, published: Published, statistic: str, epsilon: str | None) -> list[str]:
        return [path for tier in self.tiers(published, epsilon) for path in published.table_paths(statistic, tier)]

    def _pieces(
        self, published: Published, paths: list[str], regions: set[Region] | None
    ) -> tuple[pa.Schema, Iterator[pa.Table]]:
        """The schema and the wanted rows, in pieces. All files are fetched first, so that no reply fails midway."""
        files = [self._service.tables.table(published, path) for path in paths]
        if regions is None:
            return files[0].schema, (piece for file in files for piece in file.pieces())
        known, names = self._service.tables.regions(published), {each.name for each in regions}
        return files[0].schema, (known.select(piece, regions) for file in files for piece in file.pieces(names))

    def _held_to_tiers(self) -> HTTPException:
        tiers = "tiers" if len(self.caller.tiers) > 1 else "tier"
        return HTTPException(
            403, f"this token may only read the {tiers} {', '.join(map(decimal_text, self.caller.tiers))}"
        )
