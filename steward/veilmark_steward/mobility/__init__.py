"""From a wage panel to a release of job transitions. All that is made here is for the steward alone."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from veilmark_steward.mobility import fitting
from veilmark_steward.mobility.classification import read_classification, read_employer_effects
from veilmark_steward.mobility.folder import Folder
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import read_panel
from veilmark_steward.mobility.spec import Draft
from veilmark_steward.mobility.transitions import find_transitions
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects

__all__ = ["Options", "Outcome", "prepare_release"]


@dataclass(frozen=True)
class Outcome:
    release: str
    spec: Path
    store: str
    counts: dict[str, int]
    table1: pd.DataFrame


def prepare_release(options: Options, notice: Callable[[str], None]) -> Outcome:
    """Write the transitions, their classification, Table 1 and a spec. Nothing is charged or published."""
    folder = Folder(options)
    previous = folder.previous_spec()
    store = folder.store(previous)
    account = Ledger(open_objects(store), options.dataset).account()
    draft = Draft.of(options, previous, account, store)
    supplied = options.classification
    frozen = read_classification(Path(supplied), options) if supplied and Path(supplied).is_dir() else None
    effects = read_employer_effects(supplied, options) if supplied and not frozen else None
    if supplied and options.min_plant_size > 1:
        notice("The classification decides which employers count, so --min-plant-size is not applied.")

    panel = read_panel(options, frozen.years if frozen else None, notice)
    classification = frozen or fitting.classify(panel, options, effects, notice)
    parts = classification.explain(panel)
    transitions = find_transitions(panel, parts, classification, options, notice)
    if transitions.num_rows == 0:
        raise BadInput("No job starts after the panel's first year at a classified employer: nothing to publish.")

    table1 = parts.summary(panel)
    counts = {**parts.counts(panel), "transitions": transitions.num_rows}
    draft = draft.with_results(transitions, notice)
    name = folder.write(draft, transitions, classification, table1, notice)
    if not account.is_open:
        notice(
            f"The store {store} has no ledger for {options.dataset}, so the first run opens a new budget. "
            "If these workers were published before, give that --dataset and that --store."
        )
    return Outcome(name, folder.spec, store, counts, table1)
