"""Every disk and followed resource of a fleet, with what its plans say about one key."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from tagfollow.cloud.kinds import DETACHED, kind_of
from tagfollow.cloud.protocol import Detached, Observation
from tagfollow.model import Child, Parent, Role, TagRules, Tags
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan, tags_after
from tagfollow.policy.key_classes import masked
from tagfollow.policy.model import digest
from tagfollow.report import Change
from tagfollow_cli.render.allocation import Row

from .causes import Cause, value_of, why_unallocated

_SYMPTOMS = ("required",)  # findings that say that a key is lacking, and not why


@dataclass(slots=True)
class _Resource:
    """A pinned resource is planned twice, and each plan may have something to say."""

    child: Child
    place: str
    options: PlanOptions
    is_listed: bool = False  # false for what only a pin names
    is_detached: bool = False
    is_wanted: bool = False  # a source has a value for the key
    changes: tuple[Change, ...] = ()
    dispute: Cause | None = None
    skip: str | None = None


class Inventory:
    def __init__(self, key: str, rules: TagRules, roles: tuple[Role, ...]) -> None:
        """`roles` are those that the run follows in place of the policy's."""
        self.key, self.rules, self._roles = key, rules, roles
        self._lock = threading.Lock()
        self._resources: dict[str, _Resource] = {}

    def add(self, place: str, options: PlanOptions, seen: Observation | Detached, plans: Iterable[Plan]) -> None:
        options = options.following(self._roles)

        def resource(child: Child) -> _Resource:
            return self._resources.setdefault(child.id, _Resource(child, place, options))

        with self._lock:
            for plan in plans:
                self._add_plan(resource(plan.child), plan)
            if isinstance(seen, Detached):
                for disk in seen.disks:
                    entry = resource(disk)
                    entry.is_listed, entry.is_detached = True, not entry.child.links
                return
            failed = {failure.resource for failure in seen.failures}
            for child in seen.passed_over:
                if child.role is None or _is_disk(child) or child.id in failed:
                    _add_unplanned(resource(child), child)
            for failure in seen.failures:
                if failure.resource in self._resources:
                    self._resources[failure.resource].dispute = Cause(failure.code, failure.message)

    def rows(self) -> list[Row]:
        """Without costs."""
        listed = (resource for resource in self._resources.values() if resource.is_listed)
        return sorted(map(self._row, listed), key=lambda row: (row.place, row.resource))

    def vms(self) -> dict[str, Parent]:
        """Return the VMs with only those tags that a report may repeat."""
        linked = {
            link.parent.id: (link.parent, each.options)
            for each in self._resources.values()
            for link in each.child.links
        }
        return {id: replace(vm, tags=options.shareable(vm.tags, [self.key])) for id, (vm, options) in linked.items()}

    def tags_by_policy(self) -> list[tuple[PlanOptions, list[Tags]]]:
        """Of each VM and row, once. Places may have different policies."""
        listed = [each for each in self._resources.values() if each.is_listed]
        options = {each.place: each.options for each in sorted(listed, key=lambda each: each.place)}
        digests = {place: digest(own.policy) for place, own in options.items()}
        tags: dict[str, dict[str, Tags]] = {name: {} for name in digests.values()}
        for each in listed:
            holders: list[Child | Parent] = [each.child, *(link.parent for link in each.child.links)]
            tags[digests[each.place]] |= {holder.id: holder.tags for holder in holders}
        by_digest = {digests[place]: own for place, own in options.items()}
        return [(by_digest[name], list(held.values())) for name, held in tags.items()]

    def other_spellings(self) -> list[str]:
        """Keys that differ from ours only in case, where the cloud tells them apart."""
        holders: list[Child | Parent] = [*self.vms().values(), *(each.child for each in self._resources.values())]
        keys = {key for holder in holders for key in holder.tags}
        return sorted(key for key in keys if key.lower() == self.key.lower() and not self._is_ours(key))

    def right_spellings(self) -> list[str]:
        """What a policy's [keys] turns our key into, where that is another key."""
        options = {each.place: each.options for each in self._resources.values()}
        return sorted({key for own in options.values() for key in own.right_keys(self.key) if not self._is_ours(key)})

    def _is_ours(self, key: str) -> bool:
        return self.rules.fold(key) == self.rules.fold(self.key)

    def _add_plan(self, resource: _Resource, plan: Plan) -> None:
        if plan.child.role:  # a pin's plan has none
            resource.child, resource.is_listed = plan.child, True
            resource.is_detached = plan.child.role == DETACHED
        if (want := plan.wanted.get(self.rules.fold(self.key))) and want.value:
            resource.is_wanted = True
        for held in plan.held:
            if self._is_ours(held.key):
                resource.dispute = Cause("held", held.reason)
        resource.changes += tuple(change for change in plan.changes if self._is_ours(change.key))
        for finding in plan.findings:
            if finding.kind == "skipped":
                resource.skip = finding.message
            elif finding.kind not in _SYMPTOMS and (finding.key is None or self._is_ours(finding.key)):
                resource.dispute = Cause(finding.kind, finding.message)
        for failure in plan.failures:
            if failure.key is None or self._is_ours(failure.key):
                resource.dispute = Cause(failure.code, failure.message)

    def _after(self, resource: _Resource) -> str | None:
        return value_of(self.key, tags_after(resource.child, resource.changes), self.rules)

    def _cause(self, resource: _Resource) -> Cause | None:
        if resource.dispute or self._after(resource) is not None:
            return resource.dispute
        if resource.is_wanted:
            return Cause("not-followed", f"It has an empty {self.key}, which is kept.")
        for child in reversed(resource.child.upstream):  # a snapshot lacks the key for the reason that its disk does
            if (upstream := self._resources.get(child.id)) and self._after(upstream) is None:
                return self._cause(upstream)
        child, options = resource.child, resource.options
        return why_unallocated(child, self.key, options, is_detached=resource.is_detached, skip=resource.skip)

    def _row(self, resource: _Resource) -> Row:
        child, cause = resource.child, self._cause(resource)
        return Row(
            resource=child.id,
            role=child.role or DETACHED,
            parents=child.parents,
            place=resource.place,
            gib=child.size,
            cost=None,
            now=masked(self.key, value_of(self.key, child.tags, self.rules)),
            after=masked(self.key, self._after(resource)),
            cause=cause.name if cause else None,
            detail=cause.detail if cause else None,
        )


def _is_disk(child: Child) -> bool:
    return kind_of(child.role).short_noun == "disk"


def _add_unplanned(resource: _Resource, disk: Child) -> None:
    """A disk that its VM's entry rules out is planned unread, so its tags and size arrive apart from its plan."""
    if not resource.is_listed:
        resource.child, resource.is_listed = disk, True
    elif resource.child.skip and not disk.links:
        resource.child = replace(resource.child, tags=disk.tags, size=disk.size)
