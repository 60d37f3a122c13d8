from veilmark._terminal import JsonOption, PeriodOption, SpecArgument, StoreOption, print_json
from veilmark_steward.terminal import notice, print_table


def check(
    spec: SpecArgument, period: PeriodOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """For the steward: show how the rows would be read, and how many would count. It is free, and not private."""
    from veilmark_scheduler.input_files import find_input
    from veilmark_scheduler.planner import draft_plan
    from veilmark_steward.check.dry_run import dry_run, first_rows
    from veilmark_steward.check.key_warnings import key_warnings
    from veilmark_steward.check.scaling import guarantee_lines, unit_guarantees
    from veilmark_steward.check.weighting import gap_lines
    from veilmark_steward.forecast.caps import default_cap_warnings
    from veilmark_steward.run.progress import tally_lines, tally_warnings
    from veilmark_steward.run.stores import release_and_store
    from veilmark_store.errors import NotReady
    from veilmark_store.inputs.listing import some_of
    from veilmark_store.periods import period_label
    from veilmark_store.runs.identity import RunId

    release, _ = release_and_store(spec, store)
    run = RunId(release.name, period_label(release, period))
    try:
        found = find_input(release, run.period)
    except NotReady as waiting:
        notice(f"A run would wait: {waiting.cause}.")
        found = find_input(release, run.period, complete=False)
    files, skipped = found.files, found.listing.skipped
    plan, pins = draft_plan(release, run, files)
    (tally, gaps), sample = dry_run(plan, pins), first_rows(plan, pins)
    warnings = [*tally_warnings(tally), *key_warnings(release, pins), *default_cap_warnings(release)]
    guarantees = unit_guarantees(plan, tally)
    if as_json:
        read = {"files": len(files), "skipped_files": skipped, **tally.summary()}
        print_json(read | {"first_rows": sample, "weighting": gaps, "scaling": guarantees, "warnings": warnings})
    else:
        print("\n".join([*tally_lines(tally), *gap_lines(gaps), *guarantee_lines(guarantees)]))
        if sample:
            print("\nThe first rows, as they are read:")
            print_table(list(sample[0]), (list(row.values()) for row in sample))
    if skipped:
        notice(f"These files are not read: {some_of(skipped)}.")
    for warning in warnings:
        notice(warning)
    if tally.exceeds(release.dataset.max_dropped):
        notice(f"WARNING: a run would be refused, as {tally.dropped_share:.1%} of the rows is more than max_dropped.")
