"""Waiting until no charged run is under way, as before an upgrade."""

import time

from veilmark_scheduler.uncharged import is_charged
from veilmark_store.objects import Objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import OPEN_STATES, StatusReader

_POLL_SECONDS = 2


def charged_and_open(objects: Objects, wait: float) -> list[RunId]:
    """The runs that are paid for and still under way, once there are none or `wait` seconds have passed."""
    reader, deadline = StatusReader(objects), time.monotonic() + wait
    while True:
        # The first pause lets in the charge of a run that had already looked for a hold.
        time.sleep(min(wait, _POLL_SECONDS))
        open_runs = [status.run for status in reader.readable()[0] if status.state in OPEN_STATES]
        charged = [run for run in open_runs if is_charged(RunRecords(objects, run))]
        if not charged or time.monotonic() >= deadline:
            return charged
