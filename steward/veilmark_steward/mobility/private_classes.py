"""Classes of employers that are bought by an ordinary charged run. All that follows it is post-processing."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd

from veilmark_engine.akm.transitions import rounded
from veilmark_steward.mobility import fitting, sizes, templates
from veilmark_steward.mobility.classification import Classification, Model, WageParts, effects_by_code
from veilmark_steward.mobility.employer_list import EmployerList
from veilmark_steward.mobility.folder import CLASSES_SPEC, Folder
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_steward.mobility.spec import CLASSES, JOB_YEARS, Draft, years_key
from veilmark_steward.mobility.terms import Terms
from veilmark_steward.run.driving import LedgerNotice, drive
from veilmark_store.csv_text import write_csv
from veilmark_store.errors import BadData, OverBudget
from veilmark_store.ledger import Account
from veilmark_store.objects import open_objects
from veilmark_store.periods import period_label
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.spec.load import load_spec


def buy_classes(
    terms: Terms, panel: Panel, listed: EmployerList, folder: Folder, account: Account, notice: Notice
) -> Published:
    """Run the release of the classes, or resume it, or find it again for free."""
    is_listed = listed.positions(panel) >= 0
    draft = Draft(
        terms=terms,
        epsilon=(terms.classes_epsilon,),
        path=f"{CLASSES}/{JOB_YEARS}",
        statistic=templates.EFFECTS.format(years=years_key(terms.options.years)),
        not_protected=(templates.EMPLOYERS_EXPOSED,),
        rows=panel.job_years(is_listed),
        lists={f"{CLASSES}/employers.csv": write_csv(["code"], ([code] for code in listed.codes))},
    )
    draft.check()
    with folder.classes(draft, notice) as name:
        if not (account.is_open and name in account.by_release):
            sizes.check_before_buying(terms, panel, is_listed, notice)
            _check_all_steps_fit(terms, account)
    release, objects = load_spec(folder.path / CLASSES_SPEC), open_objects(terms.store)
    published, _ = drive(objects, release, RunId(name, period_label(release, None)), LedgerNotice(objects.url))
    return published


def bought_classification(
    published: Published, panel: Panel, listed: EmployerList, notice: Notice
) -> tuple[Panel, Classification]:
    """The panel in the years that the run found, and the classes that it published."""
    employers, by_year = (published.table(name).to_pandas(use_threads=False) for name in ("effects", "effects.years"))
    year_effects: dict[int, float | None] = dict(zip(by_year["year"].tolist(), by_year["value"], strict=True))
    if len(year_effects) < 2 or not set(year_effects) & set(panel.years):
        raise BadData(f"The noise in {published.run} hid the panel's years. Give them with --years, at a new charge.")
    if missed := sorted(set(panel.years) - set(year_effects)):
        notice(f"Warning: left out as too thin to stand out from the noise: the years {', '.join(map(str, missed))}.")
    panel, employers = replace(panel, years=tuple(year_effects)), employers.set_index("employer").loc[listed.codes]
    effects, classes = (pd.Series(employers[name].to_numpy(), listed.names) for name in ("value", "class"))
    highest = [np.max(effects[classes <= number].to_numpy(), initial=effects.min()) for number in range(1, 10)]
    model = Model(
        year_effects=year_effects,
        employer_cuts=tuple(rounded(np.array(highest))),
        match_cuts=tuple(fitting.match_cuts(WageParts(panel, year_effects, {}, effects_by_code(effects, panel)))[0]),
    )
    return panel, Classification(model, effects, classes)


def _check_all_steps_fit(terms: Terms, account: Account) -> None:
    """Refuse to buy classes unless the budget also covers the release that they are for."""
    if account.is_open and Fraction(terms.cost) > account.remaining:
        raise OverBudget(
            f"over budget: the classes and their release need ε = {terms.cost.normalize():f} together, but dataset "
            f"{account.dataset} has {account.epsilon_text(account.remaining, left=True)} left. Nothing was charged. "
            "Lower --epsilon, or see `veilmark budget set`"
        )
