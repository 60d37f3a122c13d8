"""Telling the webhook from a command, which has little time for it. What it cannot deliver stays owed."""

import sys
import time

from veilmark_scheduler import webhook
from veilmark_store.errors import Unavailable, VeilmarkError
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import StatusReader

_PAUSES = (0.2, 0.8)


def announce(records: RunRecords, url: str | None = None) -> None:
    """Send the run's undelivered notices to its webhook. A failure is only a warning, since the run has ended."""
    run = records.run
    try:
        statuses = StatusReader(records.objects).all(run.release, run.period)
        for notice in (notice for each in statuses if each.run == run for notice in webhook.notices(records, each)):
            if url := url or webhook.address_of(records.objects, run.release):
                _deliver(records, notice, url)
    except VeilmarkError as error:
        later = "A scheduler, or this command run again, will send it"
        print(f"Warning: the notice of {run} is still owed, as {error}. {later}.", file=sys.stderr)


def _deliver(records: RunRecords, notice: webhook.Notice, url: str) -> None:
    for pause in _PAUSES:
        try:
            return webhook.deliver(records, notice, url)
        except Unavailable:
            time.sleep(pause)
    return webhook.deliver(records, notice, url)
