"""From a wage panel to a release of job transitions or of histories. All that is made here is for the steward alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from veilmark_engine.akm.arrays import Mask
from veilmark_engine.akm.transitions import deciles
from veilmark_steward.mobility import fitting, sizes
from veilmark_steward.mobility.classification import Classification, read_classification, read_employer_effects
from veilmark_steward.mobility.employer_list import read_employer_list
from veilmark_steward.mobility.flows import flows_draft, node_columns
from veilmark_steward.mobility.folder import FLOWS_SPEC, Folder
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_steward.mobility.reading import read_panel
from veilmark_steward.mobility.spec import main_draft
from veilmark_steward.mobility.spill import Spill
from veilmark_steward.mobility.terms import Terms
from veilmark_steward.mobility.transitions import check_something_counts, count_by_region, find_transitions, regions_of
from veilmark_steward.stopping import exiting_on_sigterm
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Account, Ledger
from veilmark_store.objects import open_objects

__all__ = ["Options", "Outcome", "prepare_release"]


@dataclass(frozen=True)
class Outcome:
    release: str
    spec: Path
    store: str
    counts: dict[str, int]
    table1: pd.DataFrame | None = None  # there is no fit where employers are protected
    flows_spec: Path | None = None
    classes_release: str | None = None
    classes_epsilon: Decimal = Decimal(0)


def prepare_release(options: Options, notice: Notice) -> Outcome:
    """Write a release's rows, its classification, Table 1 and its spec. Only private classes are charged here."""
    folder = Folder(options)
    last = folder.last_fit()
    store = folder.store(last)
    account = Ledger(open_objects(store), options.dataset).account()
    terms = Terms.of(options, last, account, store)
    _check_terms(terms, account)
    with exiting_on_sigterm(), Spill() as spill:
        if options.protects_employers:
            outcome = _for_employers(terms, folder, spill, notice)
        else:
            outcome = _for_workers(terms, folder, account, spill, notice)
    if not (account.is_open or options.buys_classes):
        notice(
            f"The store {store} has no ledger for {options.dataset}, so the first run opens a new budget. "
            f"If these {terms.unit}s were published before, give that --dataset and that --store."
        )
    return outcome


def _check_terms(terms: Terms, account: Account) -> None:
    """Bad terms are refused before the panel is read."""
    dataset = main_draft(terms, terms.options.years or (0, 1)).check().dataset
    if account.is_open:
        account.check_terms(dataset)
    elif terms.cost > terms.budget:
        raise BadInput(f"A run costs ε = {terms.cost.normalize():f}, over the budget of {terms.budget}. Set --budget.")


def _for_employers(terms: Terms, folder: Folder, spill: Spill, notice: Notice) -> Outcome:
    options = replace(terms.options, employer=terms.options.employer[:1])
    if len(terms.options.employer) > 1:
        notice(f"The unit is a whole plant, so only the first --employer column, {options.employer[0]}, is used.")
    if options.employers:
        notice("No employer is named in this release, so --employers is not used.")
    panel = read_panel(options, None, spill, notice)
    sizes.check_employer_moves(terms, panel, notice)
    draft = replace(main_draft(terms, panel.years), rows=panel.job_years(panel.eligible))
    if not (rows := int(panel.rows_of_employer[panel.eligible].sum())):
        raise BadInput(f"No row has an employer in {options.employer[0]!r}: nothing to publish.")
    workers = sum(len(part.workers) for part in panel)
    counts = {"job_years": rows, "workers": workers, "employers": int(panel.eligible.sum())}
    return Outcome(folder.write(draft, None, None, notice), folder.spec, terms.store, counts)


def _for_workers(terms: Terms, folder: Folder, account: Account, spill: Spill, notice: Notice) -> Outcome:
    options, bought = terms.options, None
    supplied = options.classification
    frozen = read_classification(Path(supplied), options) if supplied and Path(supplied).is_dir() else None
    effects = read_employer_effects(supplied, options) if supplied and not frozen else None
    if supplied and options.min_plant_size > 1:
        notice("The classification decides which employers count, so --min-plant-size is not applied.")
    panel = read_panel(options, frozen.years if frozen else None, spill, notice)
    listed = read_employer_list(options.employers, options, panel, notice) if options.employers else None
    if options.buys_classes:
        from veilmark_steward.mobility.private_classes import bought_classification, buy_classes

        assert listed is not None
        node_columns(listed, options)  # for its refusals, which must come before the charge
        _check_publishable(terms, panel, listed.positions(panel) >= 0)
        published = buy_classes(terms, panel, listed, folder, account, notice)
        bought, (panel, classification) = published.run.release, bought_classification(published, panel, listed, notice)
    else:
        classification = frozen or fitting.classify(panel, options, effects, notice)

    wages = classification.explain(panel)
    cuts = np.array(classification.model.match_cuts)
    matches = None if bought else (wages, cuts)
    transitions = spill.keep(find_transitions(panel, classification.classes_by_code(panel), options, notice, matches))
    jobs = count_by_region(transitions)
    if not bought:
        check_something_counts(jobs, terms)
    elif not jobs:  # the classes are paid for, so nothing in the data may fail the command now
        notice("Warning: no new job lies in the years that were bought, so a table of them would be noise alone.")
    zero_decile = int(deciles(np.zeros(1), cuts)[0])
    draft = main_draft(terms, panel.years, zero_decile=zero_decile, classes_release=bought or "")
    rows = _classed_job_years(terms, panel, classification, notice) if options.histories else transitions
    draft = replace(draft, rows=rows, regions=regions_of(jobs, terms, notice))
    draft.check()
    # Years that were bought with the classes decide which jobs follow one another.
    caveats = draft.not_protected[1:2] if bought and not options.years else ()
    flows = flows_draft(terms, panel, listed, caveats, spill, notice) if listed else None
    table1, counts = wages.summary(), {**wages.counts(), "transitions": jobs.total()}
    name = folder.write(draft, flows, (classification, table1), notice)
    flows_spec = folder.path / FLOWS_SPEC if flows else None
    return Outcome(name, folder.spec, terms.store, counts, table1, flows_spec, bought, terms.classes_epsilon)


def _check_publishable(terms: Terms, panel: Panel, is_listed: Mask) -> None:
    """Refuse now, while nothing has been charged, a panel that would give an empty release under any classes."""
    transitions = find_transitions(panel, is_listed.astype(np.int8), terms.options, lambda _: None)
    check_something_counts(count_by_region(transitions), terms)
    if not any(np.isfinite(part.log_wage).any() for part in panel.at(is_listed)):
        raise BadInput("No job-year at a listed employer has a usable wage.")


def _classed_job_years(
    terms: Terms, panel: Panel, classification: Classification, notice: Notice
) -> Iterator[pa.Table]:
    classes = classification.classes_by_code(panel)
    if unclassed := panel.rows_of_employer[classes == 0].sum():
        notice(f"Job-years at an unclassified employer, which histories take for years with no job: {unclassed:,}.")
    if not terms.options.buys_classes:
        sizes.check_histories(terms, panel, classes > 0, notice)
    return panel.job_years(classes > 0, classes)
