from tests.support.releases import write_spec
from veilmark_scheduler.planner import draft_plan
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Plan
from veilmark_store.spec import load_spec


def test_a_changed_copy_of_a_plan_has_the_tasks_that_a_worker_reads_from_it(tmp_path):
    plan, _ = draft_plan(load_spec(write_spec(tmp_path)), RunId("prices", "2025-01"), [])
    assert len(plan.privatize_tasks) == 3
    changed = plan.model_copy(update={"batch_size": 3})
    assert changed.privatize_tasks == Plan.decode(changed.encode(), "plan").privatize_tasks == ["privatize-0-0"]
    assert len(plan.privatize_tasks) == 3
