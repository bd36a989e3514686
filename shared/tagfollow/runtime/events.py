"""What both functions, and `replay`, do with a batch of events."""

from collections.abc import Callable, Sequence

from tagfollow.cloud.protocol import Cloud, Observation
from tagfollow.engine import operations
from tagfollow.engine.operations import Operation
from tagfollow.engine.reconciler import Halt, Reconciler
from tagfollow.errors import CloudError
from tagfollow.model import Child
from tagfollow.planning.options import PlanOptions
from tagfollow.policy.model import Policy
from tagfollow.report import Failure

from .look import Look
from .requests import Delivery, SyncRequest
from .returns import Return, return_of

MakeOperation = Callable[[Cloud, PlanOptions], Operation]


def handle(reconciler: Reconciler, deliveries: Sequence[Delivery], halt: Halt = lambda: None) -> list[Return | None]:
    """Reads the distinct resources together. For each delivery, how it comes back, or None if it is finished.

    `halt` is the reconciler's own. It is asked here too, so that no read is begun in vain.
    """
    context = reconciler.context
    requests = [delivery.request for delivery in deliveries if heeds(context.policy, delivery.request)]
    oldest_first = sorted(requests, key=lambda request: request.time)
    reconciler.writer.events = {id: request.event for request in oldest_first for id in request.resources}

    looks = {}
    for pins, make in ((True, operations.pin), (False, operations.follow)):
        ids = dict.fromkeys(id for request in requests if request.pins == pins for id in request.resources)
        looks[pins] = _look(reconciler, make, list(ids), halt)
    return [
        return_of(delivery, looks[delivery.request.pins]) if heeds(context.policy, delivery.request) else None
        for delivery in deliveries
    ]


def heeds(policy: Policy, request: SyncRequest) -> bool:
    if request.container:
        return request.container in policy.inherited
    return not request.needs or any(role in policy.roles for role in request.needs)


def _look(reconciler: Reconciler, make: MakeOperation, ids: list[str], halt: Halt) -> Look:
    look = Look(reconciler.context, reconciler.report, Observation(reconciler.context.now()))
    if not ids:
        return look
    try:
        if stop := halt():
            raise stop
        operation = make(reconciler.context.cloud, reconciler.context.options)
        look.seen = operation.read(sorted(ids))
        _sort_by_message(look.seen.children, ids)
        reconciler.run(look.watching(operation), look.seen)
    except CloudError as error:
        finished = look.finished() if error.kind == "cancelled" else set()
        reconciler.report.failures += [Failure.of(id, error) for id in ids if id not in finished]
    return look


def _sort_by_message(children: list[Child], ids: list[str]) -> None:
    """So that a run that is halted has finished whole messages. What follows another child stays behind it."""
    places, last = {id: place for place, id in enumerate(ids)}, len(ids)
    children.sort(key=lambda child: last + 1 if child.upstream else min(places.get(id, last) for id in child.lineage))
