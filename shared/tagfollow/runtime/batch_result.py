"""The result of handling a batch of messages: what was read, and how far each resource got."""

from collections.abc import Iterable
from functools import cached_property

from tagfollow.cloud.kinds import KINDS, found_through, kind_of
from tagfollow.cloud.protocol import Observation
from tagfollow.engine.context import Context
from tagfollow.engine.operations import Operation
from tagfollow.ledger.records import Reading, Record
from tagfollow.model import Child
from tagfollow.planning.plan import Plan
from tagfollow.report import Change, Failure, Finding, Report


class BatchResult:
    """Each set of ids has resources and their VMs, since a request may name either. Ask once the run is over."""

    def __init__(self, context: Context, report: Report, seen: Observation) -> None:
        self.context, self.report, self.seen = context, report, seen
        self._planned: dict[str, tuple[Change, ...]] = {}
        self._planned_early: set[str] = set()

    def watching(self, operation: Operation) -> Operation:
        """Return the same operation, which also records every plan here, including those that a retry makes."""

        def decide(child: Child, record: Record | None, read: Reading) -> Plan:
            plan = operation.decide(child, record, read)
            self._planned[child.id] = plan.changes
            if plan.changes and record and self.seen.began < record.changed + self.context.settle:
                self._planned_early.add(child.id)
            return plan

        return operation._replace(decide=decide)

    def finished(self) -> set[str]:
        """Return the ids for which every planned change was made or refused before the run was halted."""
        tried = {(change.resource, change.key) for change in self.report.changes}
        tried |= {(failure.resource, failure.key or "") for failure in self.report.failures}
        finished: set[str] = set()
        unfinished: set[str] = set()
        for child in self.seen.children:
            changes = self._planned.get(child.id)
            is_finished = changes is not None and all((child.id, change.key) in tried for change in changes)
            (finished if is_finished else unfinished).update((child.id, *child.parents))
        return finished - self._with_proxies(unfinished)

    @cached_property
    def failed(self) -> set[str]:
        """The ids with which another try may get further."""
        return self._with_proxies(_ids(failure for failure in self.report.failures if failure.retry))

    @cached_property
    def unsettled(self) -> set[str]:
        return self._with_proxies(_ids(finding for finding in self.report.findings if finding.kind == "unsettled"))

    @cached_property
    def written(self) -> set[str]:
        return _ids(self.report.changes)

    @cached_property
    def rewritten(self) -> set[str]:
        """The ids written within the settle time of an earlier write, and so perhaps from an older read of the VM."""
        return self._with_proxies(_ids(row for row in self.report.changes if row.resource in self._planned_early))

    def _with_proxies(self, ids: set[str]) -> set[str]:
        """Add the resources whose events also stand for these.

        An image stands for the snapshots that it is made of. An interface stands for the addresses found through it,
        which name only their VM.
        """
        children, proxies = self.seen.children, found_through(KINDS)
        followed = (other for child in children if child.id in ids for other in child.upstream)
        wholes = {other.id for other in followed if kind_of(other.role).has_parts}
        return ids | wholes | {c.id for c in children if c.role in proxies and not ids.isdisjoint(c.parents)}


def _ids(rows: Iterable[Change | Finding | Failure]) -> set[str]:
    return {id for row in rows for id in (row.resource, *row.parents)}
