"""How a `veilmark run` tells schedulers that it still drives its request, and with which spec."""

import json
import time
from contextlib import suppress

from veilmark_store.errors import Unavailable
from veilmark_store.records import digest
from veilmark_store.runs.events import Event, Request
from veilmark_store.runs.records import RunRecords, numbered
from veilmark_store.runs.status import RunStatus
from veilmark_store.spec import Release

PULSE_SECONDS = 15
SILENT_SECONDS = 120  # after which a command counts as killed


def settings_digest(release: Release) -> str:
    return digest(json.dumps(release.deciding_keys(), sort_keys=True).encode())


def spec_digest(release: Release) -> str:
    """A hash that is equal for two specs only if they have the same settings and read the same places."""
    places = [release.dataset.path, release.dataset.ready, release.regions and release.regions.map]
    return digest(json.dumps([settings_digest(release), *places]).encode())


class Presence:
    def __init__(self, records: RunRecords, request: Request) -> None:
        self._records, self._request = records, request
        self._last = request.at.timestamp()

    def pulse(self) -> None:
        """Record that the command is still alive, at most once in `PULSE_SECONDS`.

        Call it before a step and not after, since the last step sweeps the pulses with the rest of the scratch.
        """
        if time.time() - self._last >= PULSE_SECONDS:
            self._last = time.time()
            self._records.objects.create(f"{_pulses(self._records, self._request)}/{int(self._last):012}", b"")

    def leave(self) -> None:
        """Record that the command has stopped driving this request."""
        with suppress(Unavailable):
            self._records.settle(numbered("left", self._request.number), Event())


def is_attended(records: RunRecords, status: RunStatus) -> bool:
    """Whether the command that made the run's last request is still at work on it."""
    request, silent_since = status.request, time.time() - SILENT_SECONDS
    if status.state == "failed" or numbered("left", request.number) in status.records:
        return False
    folder = _pulses(records, request)
    return request.at.timestamp() > silent_since or bool(
        records.objects.keys(folder, after=f"{folder}/{int(silent_since):012}")
    )


def _pulses(records: RunRecords, request: Request) -> str:
    return f"{records.run.scratch}/{numbered('pulses', request.number)}"
