"""A dataset's ledger of charges.

A writer reads it, looks for its own run, checks the budget and creates the next numbered entry. If another writer took
that number first, it starts again.
"""

from collections.abc import Callable
from fractions import Fraction

from veilmark_store.errors import BadInput, NotFound, VeilmarkError
from veilmark_store.ledger.account import Account
from veilmark_store.ledger.chain import Chain
from veilmark_store.ledger.entries import BudgetChange, Charge, Entry, Study, Terms
from veilmark_store.objects import Objects
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import NAME_RULE, is_name

__all__ = ["Account", "Charge", "Ledger", "datasets"]


class Ledger:
    """Reads and appends one dataset's entries. It caches what it has read, and is not safe to share between threads."""

    def __init__(self, objects: Objects, dataset: str) -> None:
        if not is_name(dataset):
            raise BadInput(f"{dataset!r} cannot be a dataset's name: {NAME_RULE}")
        self._objects = objects
        self._receipts = f"private/receipts/{dataset}"
        self.chain = Chain(objects, f"ledger/{dataset}", Entry)
        self._account = Account(dataset)
        self._applied = 0

    def account(self) -> Account:
        """The account as of the latest entry. It has no terms until the dataset's first run."""
        self.chain.refresh()
        return self._updated_account()

    def open_account(self) -> Account:
        """The current account. Raises `NotFound` if the dataset has had no run yet."""
        account = self.account()
        if not account.is_open:
            studies = f"; its data has been studied {len(account.studies)} times" if account.studies else ""
            raise NotFound(f"{account.dataset} has no budget in {self._objects.url} until its first run{studies}")
        return account

    def account_for(self, dataset: Dataset) -> Account:
        """The account that a run of this spec would be charged to: the ledger's, or a new one on the spec's terms."""
        account = self.account()
        if not account.is_open:
            return Account(dataset.name, Terms.of(dataset))
        account.check_terms(dataset)
        return account

    def account_after(self, number: int) -> Account:
        """The account as it was just after entry `number`, which no later entry changes."""
        self.chain.refresh()
        account = Account(self._account.dataset)
        for entry in self.chain.links[:number]:
            account.apply(entry)
        return account

    def register(self, dataset: Dataset) -> bool:
        """Fix the dataset's terms at first use, and tell whether this call did."""
        opened = self._append(lambda: None if self._updated_account().is_open else Entry(event=Terms.of(dataset)))
        self._updated_account().check_terms(dataset)
        return opened

    def charge(self, charge: Charge) -> tuple[int, Charge]:
        """Charge the run unless it is already charged. Return the number and content of the charge that counts."""

        def decide() -> Entry | None:
            account = self._updated_account()
            if charge.run in account.charges:
                return None
            account.check_fits(charge)
            return Entry(event=charge)

        self._append(decide)
        number, first = self._updated_account().charges[charge.run]
        self._objects.create(f"{self._receipts}/{number:09}", b"")
        return number, first

    def set_budget(self, budget: Fraction, reserve: Fraction | None, reason: str | None) -> Account:
        def decide() -> Entry:
            account = self._updated_account()
            kept = account.reserve if reserve is None else reserve
            if budget <= 0 or not 0 <= kept <= budget:
                raise BadInput("the budget must be above 0, and the reserve between 0 and the budget")
            if account.amount_of(budget) < account.spent:
                raise BadInput(
                    f"the budget cannot be less than the {account.epsilon_text(account.spent)} already spent"
                )
            return Entry(event=BudgetChange(budget=budget, reserve=kept, reason=reason))

        self.open_account()
        self._append(decide)
        return self._updated_account()

    def note_study(self, release: str, period: str) -> None:
        """Record that real data was studied. This may come before the first run, and fixes no terms."""
        self._append(lambda: Entry(event=Study(release=release, period=period)))

    def _append(self, decide: Callable[[], Entry | None]) -> bool:
        self._check_not_cut_short()  # any entry that took a lost one's number would hide the loss
        return self.chain.extend(decide)

    def _check_not_cut_short(self) -> None:
        """Refuse a ledger that has lost its newest charges.

        A hash chain cannot show that its end is gone, so each charge also leaves a receipt under `private/`.
        """
        self.chain.refresh()
        if later := self._objects.keys(self._receipts, after=f"{self._receipts}/{len(self.chain.links):09}"):
            self.chain.refresh()
            if (last := int(later[-1].rpartition("/")[2])) > len(self.chain.links):
                raise VeilmarkError(f"{self.chain.key(last)} was written but is gone; restore the ledger from a backup")

    def _updated_account(self) -> Account:
        for entry in self.chain.links[self._applied :]:
            self._account.apply(entry)
        self._applied = len(self.chain.links)
        return self._account


def datasets(objects: Objects) -> list[str]:
    return objects.folders("ledger")
