"""Driving a study: prepare once, note it in the ledger, try each region at each ε, and keep the report."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from veilmark_scheduler.dispatcher import Dispatcher, TaskFailed
from veilmark_scheduler.input_files import RunInput, find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_scheduler.reconciler import Observer
from veilmark_steward.study.planning import Question, plan_study
from veilmark_steward.study.stand_ins import check_stand_in
from veilmark_store.errors import BadInput, NotReady
from veilmark_store.ledger import Ledger
from veilmark_store.ledger.sources import Sources
from veilmark_store.objects import Objects
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.tasks import STUDY_PREFIX, Executor, Task
from veilmark_store.spec import Release
from veilmark_store.studies import ACCURACY, FIGURES, NOTICE, PAGE, STUDIES, StandInAccuracy, StudyFolder

_ABANDONED_AFTER = timedelta(days=3)


class Study:
    """Making one checks it, and writes nothing. After `start`, call `step` until it is done, and always `end`."""

    def __init__(self, objects: Objects, release: Release, period: str, question: Question) -> None:
        self._objects, self._run = objects, RunId(release.name, period)
        self._ledger = Ledger(objects, release.dataset.name)
        found = _input_of(release, period, question.stand_in)
        self._sources = Sources(objects, release.dataset, found.listing)
        if question.stand_in is None:
            self._sources.check()
        else:
            check_stand_in(objects, release.dataset, question.stand_in, found.listing)
        self.id = f"{_study_id(now())}-{secrets.token_hex(4)}"
        draft, self._pins = draft_plan(release, self._run, found.files)
        self.plan = plan_study(draft.model_copy(update={"id": self.id}), question)
        self.folder = StudyFolder(objects, release.name, self.id)
        self._entry = 0

    def start(self, executor: Executor, observer: Observer) -> None:
        self._dispatcher, self._observer = Dispatcher(self.folder.workspace, executor), observer
        _sweep_abandoned(self._objects)
        self._objects.create(self.folder.pins_key, self._pins.encode())
        self._objects.create(self.folder.plan_key, self.plan.encode())

    def step(self) -> bool:
        scan = self.plan.plan
        if not (self._dispatch("scan", scan.scan_tasks) and self._dispatch("weigh", scan.weigh_tasks)):
            return False
        if not self.plan.stand_in and not self._entry:
            self._note_in_ledger()
        stages = {"calibrate": self.plan.calibrate_tasks, "trial": self.plan.trial_tasks, "report": ["report"]}
        if not all(self._dispatch(stage, names) for stage, names in stages.items() if names):
            return False
        self._keep_report()
        return True

    def end(self) -> None:
        self.folder.sweep()

    def _note_in_ledger(self) -> None:
        """Record the study in the ledger, before any draw.

        Its files are claimed for the dataset too, or a run under another name would not disclose the study.
        """
        self._sources.claim()
        self._ledger.note_study(self._run.release, self._run.period)
        self._entry = self._ledger.chain.links[-1].number

    def _dispatch(self, stage: str, names: Sequence[str]) -> bool:
        template = Task(store=self._objects.url, run=self._run, plan=self.id, request=1, name=stage, entry=self._entry)
        try:
            complete = self._dispatcher.advance(template, names)
        except TaskFailed as failure:
            key = f"{self.folder.key}/failure.txt"
            self._objects.create(key, f"{NOTICE}\n\n{failure.details}".encode())
            failure.add_note(f"The steward can read {self._objects.url}/{key}.")
            raise
        if not complete:
            drawing = len(self.plan.calibrate_tasks) + len(self.plan.trial_tasks)
            tasks = self.plan.plan.scans + len(self.plan.plan.weigh_tasks) + drawing + 1
            self._observer.progressed(stage, len(self._dispatcher.done), tasks)
        return complete

    def _keep_report(self) -> None:
        workspace, keys = self.folder.workspace, {name: f"{self.folder.key}/{name}" for name in (FIGURES, PAGE)}
        if self.plan.stand_in:
            keys[ACCURACY] = StandInAccuracy.key(self._run.release, self.id)
        notes = workspace.done(["report"])
        for part, key in keys.items():
            self._objects.create(key, b"".join(workspace.pieces(notes, part)))


def _input_of(release: Release, period: str, stand_in: str | None) -> RunInput:
    if stand_in is not None:
        dataset = release.dataset.model_copy(update={"path": stand_in})
        release = release.model_copy(update={"dataset": dataset})
    try:
        return find_input(release, period, complete=stand_in is None)
    except NotReady as waiting:
        raise BadInput(f"the input is not complete, so it cannot be studied: {waiting.cause}") from None


def _study_id(time: datetime) -> str:
    """The id of a study that starts at this time. Ids sort by time."""
    return f"{STUDY_PREFIX}{time:%Y%m%d-%H%M%S-%f}"


def _sweep_abandoned(objects: Objects) -> None:
    """Sweep the scratch of old studies, which a process that was killed could not sweep itself."""
    oldest = _study_id(now() - _ABANDONED_AFTER)
    for release in objects.folders(STUDIES):
        for study in objects.folders(f"{STUDIES}/{release}"):
            if study < oldest and "scratch" in objects.folders(f"{STUDIES}/{release}/{study}"):
                StudyFolder(objects, release, study).sweep()
