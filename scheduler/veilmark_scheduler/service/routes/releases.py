"""The releases that the scheduler holds, and their datasets' budgets."""

from veilmark_scheduler.service.access import Anyone, Operator, Reading, Service
from veilmark_scheduler.service.replies import Budget, ReleaseSummary
from veilmark_scheduler.service.routes.base import RELEASE, new_router
from veilmark_store.errors import NotFound
from veilmark_store.runs.identity import check_names

router = new_router()


@router.get("/v1/releases")
def list_releases(caller: Anyone, service: Service) -> list[ReleaseSummary]:
    """The releases that the scheduler holds and the token may read."""
    held = service.catalog.held.items()
    return [ReleaseSummary.of(each.release, caller) for name, each in held if caller.may_read(name, each.store)]


@router.get(RELEASE)
def get_release(reading: Reading, service: Service) -> ReleaseSummary:
    """One of them."""
    if reading.caller.customer and reading.name not in service.catalog.held:  # the catalog would name other specs
        raise NotFound(f"the scheduler holds no release {reading.name}")
    return ReleaseSummary.of(service.catalog.find(reading.name).release, reading.caller)


@router.get("/v1/datasets/{dataset}/budget")
def get_budget(_: Operator, service: Service, dataset: str) -> Budget:
    """What a dataset has spent, by release, and what it has left."""
    check_names(dataset)
    watch = service.watch_of_dataset(dataset)
    watch.check()
    return Budget(**watch.budget(dataset))
