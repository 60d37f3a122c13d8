"""The privacy statement, written from the plan that ran and the ledger as its charge left it."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from veilmark_engine.calibration.result import Calibration
from veilmark_store.ledger import Account
from veilmark_store.periods import calendar_period, month_text
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.fields import Condition, decimal_text
from veilmark_store.spec.scaling import scaling_words
from veilmark_worker.publish.borrowing import borrowing_sentences
from veilmark_worker.publish.weighting import gap_sentences, weight_sentences

Statement = dict[str, list[str]]  # sentences, by heading

_GUARANTEES = {
    "pure": "ε-differential privacy.",
    "zcdp": "zero-concentrated differential privacy, which gives (ε, δ)-differential privacy.",
    "conditional": "differential privacy holds only given the facts listed below as not protected.",
    "scaled": "differential privacy whose ε grows with the size of a unit.",
    "random": "random differential privacy, which is not ε-differential privacy. It fails for unusual data.",
    "none": "there is no formal guarantee. The noise was sized from the data itself.",
}


def statement(plan: Plan, tier: int, account: Account, calibrations: Mapping[str, Calibration]) -> Statement:
    return {
        "Who is protected": list(_protected(plan)),
        "What was spent": list(_spent(plan, tier, account)),
        "How the numbers were made": list(_mechanisms(plan, calibrations)),
        "What is taken as public": list(_public(plan)),
        "What is not protected": list(_unprotected(plan, account)),
    }


def as_text(plan: Plan, sections: Statement) -> str:
    run = plan.run
    lines = [f"Privacy statement: {run.release}, period {run.period}, revision {run.revision}"]
    for heading, sentences in sections.items():
        lines += ["", heading, *(f"- {_one_line(sentence)}" for sentence in sentences)]
    return "\n".join([*lines, ""])


def _one_line(text: str) -> str:
    """Replace unprintable characters with spaces, so that users' text cannot start a line or steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _protected(plan: Plan) -> Iterator[str]:
    dataset = plan.release.dataset
    unit = f"one {dataset.unit}, with all its rows in every region" if dataset.unit else "one row"
    yield f"The unit of privacy in dataset {dataset.name} is {unit}."
    yield f"The guarantee is {plan.release.guarantee}: {_GUARANTEES[plan.release.guarantee]}"
    if plan.release.guarantee in ("pure", "zcdp"):
        yield (
            "In plain words: the same numbers could have come out with or without any one unit. The smaller ε is, the "
            "closer the odds: adding or removing a unit multiplies the chance of any outcome by at most e^ε"
            + (", plus δ." if dataset.delta else ".")
        )
    if dataset.scales:
        yield scaling_words(min(each.max_weight for each in plan.release.statistics), dataset.delta)
        if dataset.conditional_on:
            yield f"It is also conditional: {_GUARANTEES['conditional']}"
    if dataset.budget_scope == "month":
        yield "The budget protects a unit's rows in any one month, which is weaker than protecting all of them."


def _spent(plan: Plan, tier: int, account: Account) -> Iterator[str]:
    release, summary = plan.release, account.summary()
    delta = f" at δ = {float(release.dataset.delta):g}" if release.dataset.delta else ""
    _, charge = account.charges[str(plan.run)]

    def amount(spent: Fraction) -> str:
        return f"ε = {account.epsilon_text(spent)}{delta}" + (f" (ρ = {decimal_text(spent)})" if delta else "")

    yield f"This tier spent {amount(plan.amounts[tier])}."
    if len(release.epsilon) > 1:
        yield (
            f"The {len(release.epsilon)} tiers of this run together spent {amount(charge.amount)}. "
            "That is the figure that holds against a reader who sees them all."
        )
    if calendar_period(plan.run.period):
        yield (
            "Where the report shows a trend, it repeats what this tier published for earlier periods. "
            "Against a reader of the report, the figure that holds is then this tier's total over those runs too."
        )
    yield f"Up to and including this run, the dataset has spent {amount(account.lifetime)} in total."
    if release.dataset.budget_scope == "month":
        yield f"This run charged each month that it read {amount(charge.amount_per_month)}."
        yield f"The most that any one month has spent is {amount(account.spent)}, of a budget of {summary['budget']}."
    else:
        yield f"Its budget is ε = {summary['budget']}."
    if account.guarantee != release.guarantee:
        yield f"The weakest guarantee in that total is {account.guarantee}: {_GUARANTEES[account.guarantee]}"
    if plan.run.revision > 1:
        yield "Earlier revisions stay in that total: nothing is refunded."
    if charge.reason:
        yield f"The reason given for this revision: {charge.reason}"


def _mechanisms(plan: Plan, calibrations: Mapping[str, Calibration]) -> Iterator[str]:
    release = plan.release
    for statistic, mechanism in zip(release.statistics, plan.mechanisms, strict=True):
        sentences = [f"{statistic.name} ({mechanism}) has {float(release.share_of(statistic)):.1%} of each tier."]
        if statistic.entity:
            sentences.append(f"A unit's rows in a region are first merged into one for each {statistic.entity}.")
        sentences += weight_sentences(plan, statistic, calibrations.get(statistic.name))
        sentences += statistic.describe()
        for name, categories in statistic.by.items():
            sentences.append(
                f"It is broken down by {name}, whose categories are public: {', '.join(categories.labels)}."
            )
        if statistic.by:
            sentences.append("Each row lies in at most one combination of them, so the breakdown costs no further ε.")
        if release.levels or (statistic.uses_parents and release.regions):
            shares = ", ".join(f"{level} {float(part):.1%}" for level, part in release.level_shares(statistic).items())
            sentences.append(f"Each level is drawn with its own part of the statistic's budget: {shares}.")
        yield " ".join(sentences)
    yield from gap_sentences(plan, calibrations)
    yield from borrowing_sentences(plan)


def _public(plan: Plan) -> Iterator[str]:
    regions = plan.release.regions
    if plan.months:
        yield f"The window: {month_text(plan.months[0])} to {month_text(plan.months[1] - 1)}."
    if regions:
        source = f"by {regions.column}" if regions.column else "by a unit's own size"
        yield f"The {len(plan.region_map.regions):,} regions, {source}, as in regions.csv."
    filters = {"all statistics": plan.release.where} | {each.name: each.where for each in plan.release.statistics}
    for subject, where in filters.items():
        if where:
            yield f"The filter for {subject}: {'; '.join(_condition(*each) for each in where.items())}."
    yield "All else in the spec, such as bounds and categories. Any of it that was chosen from the data is unprotected."


def _condition(column: str, condition: Condition) -> str:
    if condition.values is not None:
        return f"{column} is {' or '.join(condition.values)}"
    ends = (("at least", condition.min), ("at most", condition.max))
    return f"{column} is " + " and ".join(f"{word} {end:,.15g}" for word, end in ends if end is not None)


def _unprotected(plan: Plan, account: Account) -> Iterator[str]:
    dataset = plan.release.dataset
    for invariant in dataset.conditional_on:
        yield f"Taken as fixed, though it comes from the data: {invariant}."
    yield from dataset.not_protected
    if dataset.one_row_per_unit:
        yield "Anyone who has several rows: the spec declares one row for each unit, and nothing checks that."
    yield "Facts about groups of units, or about anyone whose rows lie in several units."
    yield "That a run waited for its input or was refused for it, how long it took, and how many tasks it had."
    if dataset.unit and dataset.unit_ids is None:
        yield (
            "That no two units' ids spell one number, as 007 and 7 do: that would have been refused. So someone who "
            "can supply a row could learn whether a unit with a given number has rows that count."
        )
    if dataset.unit_ids == "text":
        yield "A unit whose id is spelled in two ways, such as 007 and 7: each spelling is protected by itself."
    if dataset.multiline:
        yield "Rows that a stray quote hides: the spec declares that its CSV files are sound, and nothing checks that."
    yield "The data as its steward sees it, and whatever is published from the same rows outside this ledger."
    if dataset.max_dropped is not None:
        yield f"That the run was not refused: so at most {dataset.max_dropped * 100:g}% of its rows were unusable."
    if account.studies:
        count, last = len(account.studies), account.studies[-1].at.date()
        yield (
            f"Studies of the real data by the steward ({count}, the last on {last}). "
            "Their results are not published, but they may have guided the settings."
        )
