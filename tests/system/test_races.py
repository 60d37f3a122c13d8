from tests.support.racing import race
from tests.support.releases import write_spec
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.verify import verify


def test_sixteen_processes_racing_for_a_budget_that_fits_three_get_three(folder):
    results = race(write_spec(folder, {"time": None, "budget": 3}), [f"try-{number}" for number in range(16)])
    objects = open_objects(str(folder / "veilmark-store"))
    assert results.count(3) == 13
    assert len({result for result in results if isinstance(result, str)}) == 3
    assert Ledger(objects, "sales").account().spent == 3
    assert (verify(objects).runs, verify(objects).problems) == (3, [])


def test_sixteen_processes_racing_for_one_run_get_one_answer_and_one_charge(folder):
    (answer,) = set(race(write_spec(folder, {"budget": 1}), ["2025-01"] * 16))
    objects = open_objects(str(folder / "veilmark-store"))
    assert "quantile" in answer
    assert Ledger(objects, "sales").account().spent == 1
    assert objects.keys("private/runs") == []
