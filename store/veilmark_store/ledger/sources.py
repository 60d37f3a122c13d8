"""Which dataset each input path belongs to, so that a new name cannot give the same rows a new budget."""

from veilmark_store.errors import Conflict
from veilmark_store.inputs.listing import Listing, covers, target
from veilmark_store.ledger.chain import Chain, Link
from veilmark_store.objects import Objects
from veilmark_store.spec.dataset import Dataset


class Claim(Link):
    dataset: str
    path: str


class Sources:
    def __init__(self, objects: Objects, dataset: Dataset, listing: Listing) -> None:
        self._chain = Chain(objects, "private/sources", Claim)
        self._dataset = dataset
        self._locations = {place for file in listing.files for place in (file.location, target(file.location))}

    def check(self) -> None:
        self._chain.refresh()
        self._new_claim()

    def claim(self) -> None:
        self._chain.extend(self._new_claim)

    def _new_claim(self) -> Claim | None:
        name, path = self._dataset.name, self._dataset.path
        for claim in self._chain.links:
            if claim.dataset != name and (claim.path == path or covers(claim.path, self._locations)):
                raise Conflict(
                    f"the files at this path already belong to dataset {claim.dataset}; "
                    f"calling them {name} would give them a second budget, so use that name"
                )
        known = any(claim.path == path for claim in self._chain.links)
        return None if known else Claim(dataset=name, path=path)
