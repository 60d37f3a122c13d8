"""Studies: the real prepare and draw code, repeated and compared with the truth. Nothing made here is private."""

from functools import lru_cache

from veilmark_store.errors import VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.ledger.entries import Study
from veilmark_store.objects import Objects
from veilmark_store.runs.plan import Pins
from veilmark_store.runs.tasks import Task
from veilmark_store.runs.workspace import Output
from veilmark_store.studies import StudyFolder, StudyPlan
from veilmark_worker import prepare
from veilmark_worker.study.first_round import calibrate_task
from veilmark_worker.study.trials import PreparedStudy


def work(task: Task, folder: StudyFolder, output: Output) -> None:
    study = _study(folder.objects, folder.plan_key)
    if study.plan.mechanisms != study.plan.release.mechanisms:
        raise VeilmarkError(
            "this worker's version of Veilmark has other mechanisms than the one that planned the study"
        )
    match task.name.split("-"):
        case ["scan", group]:
            pins = Pins.decode(folder.objects.read(folder.pins_key), folder.pins_key)
            prepare.scan_task(study.scan_plan, pins.groups[int(group)], output)
        case ["weigh", *_]:
            prepare.weigh_task(study.scan_plan, task.name, folder.workspace, output)
        case ["calibrate", step]:
            _check_noted(folder.objects, study, task.entry)
            calibrate_task(study, study.epsilon[int(step)], folder.workspace, output)
        case ["trial", step, batch]:
            _check_noted(folder.objects, study, task.entry)
            PreparedStudy(study, folder.workspace).trial_task(study.epsilon[int(step)], batch, output)
        case ["report"]:
            from veilmark_worker.study.figures import report_task

            _check_noted(folder.objects, study, task.entry)
            report_task(PreparedStudy(study, folder.workspace), output)
        case _:
            raise VeilmarkError(f"{task.name} is not a task that this version of Veilmark knows")


def _check_noted(objects: Objects, study: StudyPlan, entry: int) -> None:
    """Refuse to study real data unless the ledger holds the study's note. A task's message alone is not trusted."""
    if study.stand_in:
        return
    note = Study(release=study.plan.run.release, period=study.plan.run.period)
    if not entry or Ledger(objects, study.plan.release.dataset.name).chain.read(entry).event != note:
        raise VeilmarkError(f"ledger entry {entry} is not the note of this study")


@lru_cache(maxsize=2)
def _study(objects: Objects, key: str) -> StudyPlan:
    return StudyPlan.decode(objects.read(key), key)
