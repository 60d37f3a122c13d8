"""A dataset's ledger: read, look for this run, check the cap, create the next number, and on a conflict start again."""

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
    """Keep one to read only new entries on each call. It is not safe to share between threads."""

    def __init__(self, objects: Objects, dataset: str) -> None:
        if not is_name(dataset):
            raise BadInput(f"{dataset!r} cannot be a dataset's name: {NAME_RULE}")
        self._objects = objects
        self._receipts = f"private/receipts/{dataset}"
        self.chain = Chain(objects, f"ledger/{dataset}", Entry)
        self._account = Account(dataset)
        self._applied = 0

    def account(self) -> Account:
        """The standing now. It may not be open yet."""
        self.chain.refresh()
        return self._caught_up()

    def open_account(self) -> Account:
        account = self.account()
        if not account.is_open:
            studies = f"; its data has been studied {len(account.studies)} times" if account.studies else ""
            raise NotFound(f"{account.dataset} has no budget in {self._objects.url} until its first run{studies}")
        return account

    def account_for(self, dataset: Dataset) -> Account:
        """The standing that a run of this spec would meet: the ledger's, or a new one on the spec's terms."""
        account = self.account()
        if not account.is_open:
            return Account(dataset.name, Terms.of(dataset))
        account.check_terms(dataset)
        return account

    def account_after(self, number: int) -> Account:
        """The standing as that entry left it, which no later entry changes."""
        self.chain.refresh()
        account = Account(self._account.dataset)
        for entry in self.chain.links[:number]:
            account.apply(entry)
        return account

    def register(self, dataset: Dataset) -> bool:
        """Fix the dataset's terms at first use, and tell whether this call did."""
        opened = self._append(lambda: None if self._caught_up().is_open else Entry(event=Terms.of(dataset)))
        self._caught_up().check_terms(dataset)
        return opened

    def charge(self, charge: Charge) -> tuple[int, Charge]:
        """The run's one charge and its number: this one, or the one that was there first."""

        def decide() -> Entry | None:
            account = self._caught_up()
            if charge.run in account.charges:
                return None
            account.check_fits(charge)
            return Entry(event=charge)

        self._append(decide)
        number, first = self._caught_up().charges[charge.run]
        self._objects.create(f"{self._receipts}/{number:09}", b"")
        return number, first

    def set_budget(self, budget: Fraction, reserve: Fraction | None, reason: str | None) -> Account:
        def decide() -> Entry:
            account = self._caught_up()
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
        return self._caught_up()

    def note_study(self, release: str, period: str) -> None:
        """A study may come before the first run, and fixes no terms."""
        self._append(lambda: Entry(event=Study(release=release, period=period)))

    def _append(self, decide: Callable[[], Entry | None]) -> bool:
        self._check_not_cut_short()  # any entry that took a lost one's number would hide the loss
        return self.chain.extend(decide)

    def _check_not_cut_short(self) -> None:
        """A hash chain cannot show that its end is gone, but receipts that are kept elsewhere can."""
        self.chain.refresh()
        if later := self._objects.keys(self._receipts, after=f"{self._receipts}/{len(self.chain.links):09}"):
            self.chain.refresh()
            if (last := int(later[-1].rpartition("/")[2])) > len(self.chain.links):
                raise VeilmarkError(f"{self.chain.key(last)} was written but is gone; restore the ledger from a backup")

    def _caught_up(self) -> Account:
        for entry in self.chain.links[self._applied :]:
            self._account.apply(entry)
        self._applied = len(self.chain.links)
        return self._account


def datasets(objects: Objects) -> list[str]:
    return objects.folders("ledger")
