from veilmark._terminal import JsonOption, PeriodOption, SpecArgument, StoreOption, print_json


def plan(
    spec: SpecArgument, period: PeriodOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Show a run's tasks, its cost and the budget that it would leave. It reads no rows and writes nothing."""
    from veilmark._stores import release_and_store
    from veilmark_scheduler.admission import charged_plan
    from veilmark_scheduler.planner import draft_plan
    from veilmark_scheduler.survey import survey
    from veilmark_store.ledger import Ledger
    from veilmark_store.periods import period_label
    from veilmark_store.runs.identity import RunId
    from veilmark_store.runs.records import RunRecords

    release, objects = release_and_store(spec, store)
    run = RunId(release.name, period_label(release, period))
    ledger = Ledger(objects, release.dataset.name)
    charged = charged_plan(RunRecords(objects, run), ledger, release)
    draft = charged[0] if charged else draft_plan(release, run, survey(release, run.period).files)[0]
    account = ledger.account_for(release.dataset)
    charge = draft.charge(scheduled=release.schedule is not None, reason=None)
    if not charged:
        account.check_fits(charge)
    summary = {
        "run": str(run),
        "tasks": draft.task_count,
        "cost": "0" if charged else account.epsilon_text(charge.amount),
        "budget": account.summary(),
    }
    if as_json:
        print_json(summary)
    else:
        print(
            f"{run}: {draft.task_count} tasks, costing ε = {summary['cost']} of {account.summary()['remaining']} left."
        )
