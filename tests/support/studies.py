"""Studies that need no other process."""

import json
from fractions import Fraction

from tests.support.releases import Inline
from veilmark_scheduler.reconciler import Observer
from veilmark_steward.run.driving import poll
from veilmark_steward.run.stores import release_and_store
from veilmark_steward.study.driver import Study
from veilmark_steward.study.planning import Question


def planned(spec, period="2025-01", *, epsilon=(), runs=2, store=None, **question):
    release, objects = release_and_store(spec, store)
    grid = tuple(Fraction(str(each)) for each in epsilon)
    return Study(objects, release, period, Question(epsilon=grid, runs=runs, **question))


def study_inline(spec, period="2025-01", *, executor=None, **question):
    """The study's figures, and its page under "page"."""
    study = planned(spec, period, **question)
    try:
        study.start(executor or Inline(), Observer())
        poll(study.step, Inline())
    finally:
        study.end()
    figures, page = (study.folder.objects.read(f"{study.folder.key}/{name}") for name in ("figures.json", "study.html"))
    return json.loads(figures) | {"page": page.decode()}
