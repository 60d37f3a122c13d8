"""Which dataset each input path belongs to, so that a new name cannot give the same rows a new budget."""

import os

from veilmark_store.errors import Conflict
from veilmark_store.inputs.listing import Listing, covers
from veilmark_store.inputs.names import Selection
from veilmark_store.inputs.storage import target
from veilmark_store.ledger.chain import Chain, Link
from veilmark_store.locations import is_remote, respelled
from veilmark_store.objects import Objects
from veilmark_store.spec.dataset import Dataset


class Claim(Link):
    dataset: str
    path: str
    from_store: str | None  # the same path from a local store, which still holds when both are moved together
    targets: list[str]  # files that are read from elsewhere: where its links lead, and what a table's log names


class Sources:
    def __init__(self, objects: Objects, dataset: Dataset, listing: Listing) -> None:
        self._chain = Chain(objects, "private/sources", Claim)
        self._dataset, self._store = dataset, objects.url
        listed = {file.location for file in listing.files}
        selection = Selection(dataset.path)
        elsewhere = {location for location in listed if not selection.reads(location)}
        self._targets = set(map(target, listed)) - listed | elsewhere
        self._locations = listed | self._targets

    def check(self) -> None:
        """Raise `Conflict` if these files belong to another dataset. Writes nothing."""
        self._chain.refresh()
        self._new_claim()

    def claim(self) -> None:
        """Record that these files belong to this dataset, or raise `Conflict` if they belong to another."""
        self._chain.extend(self._new_claim)

    def _new_claim(self) -> Claim | None:
        name, path = self._dataset.name, self._dataset.path
        for claim in self._chain.links:
            if claim.dataset != name and self._overlaps(claim) and not self._claimed_first(claim):
                raise Conflict(
                    f"the files at this path already belong to dataset {claim.dataset}; "
                    f"calling them {name} would give them a second budget, so use that name"
                )
        own = [claim for claim in self._chain.links if claim.path == path]
        targets = self._targets.difference(*(claim.targets for claim in own))
        if own and not targets:
            return None
        from_store = None if is_remote(path) or is_remote(self._store) else os.path.relpath(path, self._store)
        return Claim(dataset=name, path=path, from_store=from_store, targets=sorted(targets))

    def _overlaps(self, claim: Claim) -> bool:
        paths = {claim.path}
        if claim.from_store and not is_remote(self._store):
            paths.add(os.path.normpath(os.path.join(self._store, claim.from_store)))
        ours = self._dataset.path
        named = any(respelled(path, like=ours) == ours or covers(path, self._locations) for path in paths)
        return named or not self._locations.isdisjoint(respelled(each, like=ours) for each in claim.targets)

    def _claimed_first(self, claim: Claim) -> bool:
        """Whether this dataset claimed its path before `claim` named the same place in another spelling.

        An older store may hold both claims, and the dataset that came first may go on running.
        """
        name, path = self._dataset.name, self._dataset.path
        earlier = self._chain.links[: claim.number - 1]
        is_other_spelling = respelled(claim.path, like=path) != claim.path
        return is_other_spelling and any((each.dataset, each.path) == (name, path) for each in earlier)
