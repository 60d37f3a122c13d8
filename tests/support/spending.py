"""Recording what a mechanism spends, where the noise is drawn."""

from veilmark_engine import noise
from veilmark_engine.curator import Curator


def record_spending(monkeypatch, sensitivity, *, noiseless=False):
    """A list that gains the budget of each measurement and selection. Each must be sized for `sensitivity`."""
    spent, measure, select = [], noise.measure, Curator.select

    def measuring(values, given, budget):
        assert given == sensitivity
        spent.append(budget.amount)
        return values if noiseless else measure(values, given, budget)

    def selecting(curator, score, given, share, **options):
        assert given == sensitivity
        spent.append(curator.budget.amount * share)
        return select(curator, score, given, share, **options)

    monkeypatch.setattr(noise, "measure", measuring)
    monkeypatch.setattr(Curator, "select", selecting)
    return spent
