"""Handles a batch of events, for both functions and for `replay`."""

from collections.abc import Collection, Sequence

from tagfollow.cloud.protocol import Observation
from tagfollow.engine import operations
from tagfollow.engine.reconciler import Halt, Reconciler
from tagfollow.errors import CloudError
from tagfollow.model import Child
from tagfollow.policy.model import Policy
from tagfollow.report import Failure

from .batch_result import BatchResult
from .requests import Delivery, SyncRequest
from .requeue import Requeue, requeue_for


def handle(reconciler: Reconciler, deliveries: Sequence[Delivery], halt: Halt = lambda: None) -> list[Requeue | None]:
    """Handle the deliveries together. Return how each one is requeued, or None if it is finished.

    `halt` is the reconciler's own. It is asked here too, so that no read is begun in vain.
    """
    policy = reconciler.context.policy
    requests = [delivery.request for delivery in deliveries if is_relevant(policy, delivery.request)]
    oldest_first = sorted(requests, key=lambda request: request.time)
    reconciler.writer.events = {id: request.event for request in oldest_first for id in request.resources}

    results = {}
    for exact in (True, False):
        ids = dict.fromkeys(id for request in requests if request.exact == exact for id in request.resources)
        results[exact] = _sync(reconciler, ids, halt, exact=exact)
    return [
        requeue_for(delivery, results[delivery.request.exact]) if is_relevant(policy, delivery.request) else None
        for delivery in deliveries
    ]


def is_relevant(policy: Policy, request: SyncRequest) -> bool:
    if request.container:
        return request.container in policy.inherited
    return not request.needs or any(role in policy.roles for role in request.needs)


def _sync(reconciler: Reconciler, ids: Collection[str], halt: Halt, *, exact: bool) -> BatchResult:
    """An event never writes a pin on the VM that it names: a tool that reverts the pin would cause the next event."""
    context = reconciler.context
    result = BatchResult(context, reconciler.report, Observation(context.now()))
    if not ids:
        return result
    try:
        if stop := halt():
            raise stop
        operation = operations.sync(context.cloud, context.options)
        if exact:
            result.seen = operation.read(sorted(ids)).with_only(ids)
        else:
            result.seen = operations.observe(context.cloud, context.policy, sorted(ids))
        _sort_by_message(result.seen.children, ids)
        reconciler.run(result.watching(operation), result.seen)
    except CloudError as error:
        finished = result.finished() if error.kind == "cancelled" else set()
        reconciler.report.failures += [Failure.of(id, error) for id in ids if id not in finished]
    return result


def _sort_by_message(children: list[Child], ids: Collection[str]) -> None:
    """Sort the resources in the order of their messages, so that a run that is halted has finished whole messages."""
    positions = {id: position for position, id in enumerate(ids)}
    children.sort(key=lambda child: min(positions.get(id, len(ids)) for id in child.lineage))
