"""An operation is a way to read children and a way to plan for one. The reconciler does the rest, alike for all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.kinds import DISKS, choosable_roles, passing_on
from tagfollow.cloud.protocol import Cloud, Observation
from tagfollow.ledger.journal import Entry
from tagfollow.ledger.records import Reading, Record
from tagfollow.model import Child, Tags
from tagfollow.planning.backups import keeping_backups
from tagfollow.planning.charges import FOLLOWED, PINNED, Charge
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan
from tagfollow.planning.planner import plan
from tagfollow.planning.release import plan_release
from tagfollow.planning.undo import plan_undo
from tagfollow.planning.withholding import only_approved

from . import pins
from .inheritance import inheriting

Decide = Callable[[Child, Record | None, Reading], Plan]
PinsToBe = dict[str, Tags]  # by resource, the tags that a run's pins set before its children are planned
# The roles of the resources that do not name their VM when they are fetched on their own.
_INDIRECT = tuple(role for role in choosable_roles() if role not in (*DISKS, "nic"))


class Operation(NamedTuple):
    read: Callable[[Collection[str]], Observation]
    decide: Decide
    pausable: bool = True


def follow(cloud: Cloud, options: PlanOptions, pins_to_be: PinsToBe | None = None) -> Operation:
    """A child is filled from what it follows as that will be, which is why a cloud gives that one first."""
    policy = options.policy
    upstream_roles = passing_on(policy.roles)
    tags_to_be: dict[str, Tags] = {}
    planned = _planner(FOLLOWED, cloud, options)

    def as_it_will_be(other: Child) -> Child:
        pinned = pins_to_be.get(other.id, {}) if pins_to_be else {}
        return replace(other, tags={**tags_to_be.get(other.id, other.tags), **pinned})

    def decide(child: Child, record: Record | None, read: Reading) -> Plan:
        if child.upstream:
            child = replace(child, upstream=tuple(map(as_it_will_be, child.upstream)))
        made = planned(child, record, read)
        tags_to_be.pop(child.id, None)
        if made.changes and child.role in upstream_roles:
            tags_to_be[child.id] = made.tags_after()
        return made

    def read(ids: Collection[str]) -> Observation:
        return inheriting(cloud, policy, lists=False)(cloud.observe(ids, policy.roles))

    return Operation(read, decide)


def pin(
    cloud: Cloud, options: PlanOptions, finder: pins.Finder | None = None, pins_to_be: PinsToBe | None = None
) -> Operation:
    """`finder` is one that has already made its lists. `pins_to_be` is filled in, for `follow`."""
    planned = _planner(PINNED, cloud, options)

    def decide(child: Child, record: Record | None, read: Reading) -> Plan:
        made = planned(child, record, read)
        if pins_to_be is not None:
            pins_to_be[child.id] = {change.key: change.after for change in made.changes if change.after is not None}
        return made

    return Operation((finder or pins.Finder(cloud, options.policy)).read, decide)


def undo(cloud: Cloud, options: PlanOptions, entries: Mapping[str, Sequence[Entry]]) -> Operation:
    """`entries` are those to undo, by resource."""

    def decide(child: Child, record: Record | None, read: Reading) -> Plan:
        return plan_undo(options, entries[child.id], child, record, read)

    return _taking_back(cloud, options, decide)


def release(cloud: Cloud, options: PlanOptions) -> Operation:
    return _taking_back(cloud, options, partial(plan_release, options))


def _taking_back(cloud: Cloud, options: PlanOptions, decide: Decide) -> Operation:
    return Operation(partial(_with_holders, cloud, options), _approved(options, decide), pausable=False)


def _planner(charge: Charge, cloud: Cloud, options: PlanOptions) -> Decide:
    """The backup rules are asked for only when there is a change to check, so an idle run does not read them."""

    def decide(child: Child, record: Record | None, read: Reading) -> Plan:
        made = plan(charge, options, child, record, read)
        if not made.changes:
            return made
        safe = keeping_backups(made, record, options, cloud.backup_rules())
        return made if safe is made else charge.checked(safe, options)

    return _approved(options, decide)


def _with_holders(cloud: Cloud, options: PlanOptions, ids: Collection[str]) -> Observation:
    """Fetch the resources. If an `[[accept]]` may name their VMs, also find the VMs of those that do not say."""
    seen = cloud.fetch(ids)
    if not options.policy.accept:
        return seen
    unknown = {child.id for child in seen.children if not child.holders and cloud.supports_role(child.id, _INDIRECT)}
    if not unknown:
        return seen
    traced = cloud.observe(sorted(unknown), _INDIRECT)
    vms = {child.id: child.parents for child in (*traced.passed_over, *traced.children)}
    # A resource whose VM could not be read may be covered, so it is left alone.
    doubtful = unknown - vms.keys() if traced.failures else set()
    seen.failures += traced.failures
    seen.children = [
        replace(child, holders=child.holders or vms.get(child.id, ()))
        for child in seen.children
        if child.id not in doubtful
    ]
    return seen


def _approved(options: PlanOptions, decide: Decide) -> Decide:
    if options.approved is None:
        return decide
    return lambda child, record, read: only_approved(decide(child, record, read), record, options)
