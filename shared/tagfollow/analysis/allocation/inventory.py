"""Every disk and followed resource of a fleet, with the outcome of one key on each."""

from msgspec import Struct
from msgspec.structs import replace

from tagfollow.cloud.kinds import DETACHED, kind_of
from tagfollow.engine.run import Batch
from tagfollow.model import Child, Parent, TagRules, Tags
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.outcomes import NOT_FOLLOWED, VM_LACKS_KEY, Outcome, outcome
from tagfollow.planning.plan import Plan
from tagfollow.policy.key_classes import masked
from tagfollow.policy.model import digest

from .report import ResourceRow


class _Resource(Struct):
    plan: Plan
    place: str
    options: PlanOptions
    is_listed: bool  # false for a resource that only a pin names, such as a subnet


class Inventory:
    def __init__(self, key: str, rules: TagRules) -> None:
        self.key, self.rules = key, rules
        self._resources: dict[str, _Resource] = {}

    def add(self, place: str, batch: Batch) -> None:
        for plan in batch.plans:
            self._add_plan(place, batch.options, plan)
        failures = {failure.resource: failure for failure in batch.seen.failures}
        for child in batch.seen.passed_over:
            if child.role is None or kind_of(child.role).short_noun == "disk" or child.id in failures:
                self._add_unplanned(place, batch.options, child)
        for disk in batch.detached:
            self._add_unplanned(place, batch.options, replace(disk, own_role=DETACHED))
        for id in failures.keys() & self._resources.keys():
            self._resources[id].plan = replace(self._resources[id].plan, failures=(failures[id],))

    def rows(self) -> list[ResourceRow]:
        """Return the rows, without their costs."""
        return sorted(map(self._row, self._listed()), key=lambda row: (row.place, row.resource))

    def vms(self) -> dict[str, Parent]:
        """Return the VMs with only those tags that a report may repeat."""
        linked = {
            link.parent.id: (link.parent, each.options) for each in self._listed() for link in each.plan.child.links
        }
        return {id: replace(vm, tags=options.shareable(vm.tags, [self.key])) for id, (vm, options) in linked.items()}

    def tags_by_policy(self) -> list[tuple[PlanOptions, list[Tags]]]:
        """Return the tags of each VM and row, grouped by policy, since places may have different ones."""
        listed = self._listed()
        options = {each.place: each.options for each in sorted(listed, key=lambda each: each.place)}
        digests = {place: digest(own.policy) for place, own in options.items()}
        tags: dict[str, dict[str, Tags]] = {name: {} for name in digests.values()}
        for each in listed:
            holders: list[Child | Parent] = [each.plan.child, *(link.parent for link in each.plan.child.links)]
            tags[digests[each.place]] |= {holder.id: holder.tags for holder in holders}
        by_digest = {digests[place]: own for place, own in options.items()}
        return [(by_digest[name], list(held.values())) for name, held in tags.items()]

    def other_spellings(self) -> list[str]:
        """Return the keys that differ from ours only in case, where the cloud tells them apart."""
        holders: list[Child | Parent] = [*self.vms().values(), *(each.plan.child for each in self._listed())]
        keys = {key for holder in holders for key in holder.tags}
        return sorted(key for key in keys if key.lower() == self.key.lower() and not self._is_ours(key))

    def right_spellings(self) -> list[str]:
        """Return what a policy's `[keys]` turns our key into, where that is another key."""
        options = {each.place: each.options for each in self._resources.values()}
        return sorted({key for own in options.values() for key in own.right_keys(self.key) if not self._is_ours(key)})

    def _is_ours(self, key: str) -> bool:
        return self.rules.fold(key) == self.rules.fold(self.key)

    def _listed(self) -> list[_Resource]:
        return [resource for resource in self._resources.values() if resource.is_listed]

    def _add_plan(self, place: str, options: PlanOptions, plan: Plan) -> None:
        # A plan is kept for every row, so what the report does not read is left out.
        desired = {folded: tag for folded, tag in plan.desired.items() if self._is_ours(folded)}
        changes = tuple(change for change in plan.changes if self._is_ours(change.key))
        plan = replace(plan, stored=None, record_if_unchanged=None, intent=None, desired=desired, changes=changes)
        listed = self._resources.get(plan.child.id)
        self._resources[plan.child.id] = _Resource(plan, place, options, is_listed=plan.child.role is not None)
        if listed and listed.is_listed:
            self._resources[plan.child.id].plan = replace(plan, failures=(*plan.failures, *listed.plan.failures))
            self._add_unplanned(place, options, listed.plan.child)

    def _add_unplanned(self, place: str, options: PlanOptions, disk: Child) -> None:
        """Add a disk that a list showed. If it has a plan too, fill in what the plan's read did not show."""
        resource = self._resources.setdefault(disk.id, _Resource(Plan(disk), place, options, is_listed=True))
        known, resource.is_listed = resource.plan.child, True
        if known.role is None and disk.role:  # it was read by its id, without its VM
            resource.plan = replace(resource.plan, child=replace(disk, tags=known.tags))
        elif known.read_only and not disk.links:  # its VM's entry ruled it out, so it was not read at all
            resource.plan = replace(resource.plan, child=replace(known, tags=disk.tags, size=disk.size))

    def _outcome(self, resource: _Resource) -> Outcome:
        return outcome(resource.plan, self.key, resource.options)

    def _cause(self, resource: _Resource, result: Outcome) -> tuple[str | None, str | None]:
        """Return why the key has no value afterwards, or a disputed one. A bill shows an empty value as none."""
        if result.is_blocked:
            return result.reason, result.detail
        if result.after:
            return None, None
        if result.desired and result.desired.value:
            return NOT_FOLLOWED, f"It has an empty {self.key}, which is kept."
        for child in reversed(resource.plan.child.upstream):  # a snapshot lacks the key for the reason its disk does
            if (upstream := self._resources.get(child.id)) and not (its := self._outcome(upstream)).after:
                return self._cause(upstream, its)
        return (VM_LACKS_KEY, None) if result.desired else (result.reason, result.detail or None)

    def _row(self, resource: _Resource) -> ResourceRow:
        child, result = resource.plan.child, self._outcome(resource)
        now, after = (masked(self.key, value or None) for value in (result.present, result.after))
        where = child.id, child.role or DETACHED, child.parents, resource.place
        return ResourceRow(*where, child.size, None, now, after, *self._cause(resource, result))
