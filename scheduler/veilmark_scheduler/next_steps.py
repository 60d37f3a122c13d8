"""What to do about a run that waits or has failed. Each command stands in backticks, and can be pasted as it is."""

import re
import shlex
from dataclasses import dataclass

from veilmark_store.errors import BadData, BadInput, Conflict, NotReady, OverBudget, SpecMismatch, VeilmarkError
from veilmark_store.runs.identity import RunId


@dataclass(frozen=True)
class Origin:
    """Where a request comes from, as far as the commands that repeat it need to know."""

    spec_file: str | None = None
    server: str | None = None  # the scheduler's URL, if one drives the request


@dataclass(frozen=True)
class NextSteps:
    run: RunId
    store: str
    reason: str | None
    origin: Origin

    def while_waiting(self, waiting: NotReady) -> str:
        goes_on = "The scheduler then starts the run by itself." if self.origin.server else f"Then {self._rerun}."
        if waiting.code == "period":
            return f"Wait until {self.run.period} is over; nothing is wrong with the input. {goes_on}"
        remedy = {
            "path": "Correct dataset.path in the spec, or deliver the input there",
            "marker": "Have the job that loads the input write the marker, or correct dataset.ready in the spec",
        }.get(waiting.code, "Deliver the missing input")
        cancel = _command("cancel", self.run.release, *self._which, "--store", self.store)
        return f"{remedy}; {self._check} shows what is there. {goes_on} To give up for good: {cancel}."

    def after_failure(self, error: VeilmarkError, details: str | None) -> str:
        """`details` is the key of what only the steward may read."""
        if isinstance(error, SpecMismatch):
            remedy = f"Correct the spec if it is mistyped, or else the input; {self._check} says more"
        elif isinstance(error, BadData):
            remedy = (
                f"The steward can see why with {self._check} or {self._read(details)}. Correct the spec or the input"
            )
        elif isinstance(error, OverBudget):
            remedy = "Lower epsilon in the spec"
            if error.enough:
                raising = _command("budget", "set", error.dataset, error.enough, "--store", self.store)
                remedy += f", or have the steward accept a greater loss of privacy with {raising}"
        elif isinstance(error, Conflict):
            remedy = "Settle the conflict as the cause says"
        elif isinstance(error, BadInput):
            remedy = "Correct the spec or the map as the cause says"
        else:
            look = f"The steward can see the details with {self._read(details)}. " if details else ""
            return f"{look}To resume with no second charge, {self._rerun}."
        return f"{remedy}. Then {self._rerun}."

    @property
    def _which(self) -> list[str]:
        return ["--period", self.run.period, *(["--revision", str(self.run.revision)] if self.run.revision > 1 else [])]

    @property
    def _rerun(self) -> str:
        if self.origin.server:  # which keeps the reason of the earlier request
            return f"run {_command('run', self.run.release, *self._which, '--server', self.origin.server)}"
        if self.origin.spec_file is None:
            return "repeat the call that started the run"
        reason = ["--reason", " ".join(self.reason.replace("`", "'").split())] if self.reason else []
        return f"run {_command('run', self.origin.spec_file, *self._which, *reason, '--store', self.store)}"

    @property
    def _check(self) -> str:
        if self.origin.spec_file is None:
            return "a check of the spec"
        return _command("check", self.origin.spec_file, "--period", self.run.period, "--store", self.store)

    def _read(self, key: str | None) -> str:
        location = f"{self.store}/{key}"
        readers = {"s3": ["aws", "s3", "cp", location, "-"], "gs": ["gcloud", "storage", "cat", location]}
        scheme, is_remote, _ = self.store.partition("://")
        words = readers.get(scheme) if is_remote else ["cat", location]
        return f"`{shlex.join(words)}`" if words else f"the file {location}"


def _command(*words: str) -> str:
    return f"`{shlex.join(['veilmark', *words])}`"


def with_server(next_step: str, url: str) -> str:
    """The same step with the scheduler's address as this reader knows it, which may be a proxy's."""
    return re.sub(r"--server [^\s`]+`", lambda _: f"--server {shlex.quote(url.replace('`', ''))}`", next_step)
