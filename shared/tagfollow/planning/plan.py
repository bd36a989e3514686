"""The plan for one resource. Events, `apply`, `undo` and `release` all make one, and the same code writes it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tagfollow.ledger.records import Record, withdrawn
from tagfollow.model import MAX_TAGS, Child, TagRules, Tags
from tagfollow.report import Change, Failure, Finding, FindingKind, Held

from .options import PlanOptions
from .rules import DesiredTags

# For a key whose value moves away, the keys that take that value. Its own change waits until theirs are made.
MovedTo = Mapping[str, tuple[str, ...]]


class Plan(Struct, frozen=True):
    """What to write and what to report. `outcomes` gives the same plan key by key."""

    child: Child
    stored: Record | None = None  # the record that the plan was made from
    record_if_unchanged: Record | None = None  # to store if no tag is written; None if the stored one is right
    intent: Record | None = None  # to store before the changes are sent
    desired: DesiredTags = {}
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()
    failures: tuple[Failure, ...] = ()
    held: tuple[Held, ...] = ()  # keys that would have changed if the policy named them
    withheld: tuple[Change, ...] = ()  # changes that were left out because nobody approved them
    moved_to: MovedTo = {}

    @classmethod
    def hold(cls, child: Child, kind: FindingKind, message: str, stored: Record | None = None) -> "Plan":
        """Return a plan that leaves the whole resource alone."""
        return cls(child, stored, findings=(Finding.of(child, kind, message),))

    @property
    def waits(self) -> bool:
        return any(finding.kind == "unsettled" for finding in self.findings)

    def tags_after(self) -> dict[str, str]:
        return tags_after(self.child.tags, self.changes)


def tags_after(tags: Tags, changes: Iterable[Change]) -> dict[str, str]:
    changed = {**tags, **{change.key: change.after for change in changes}}
    return {key: value for key, value in changed.items() if value is not None}


def fit(
    child: Child, changes: Sequence[Change], rules: TagRules, moved_to: MovedTo
) -> tuple[tuple[Change, ...], tuple[Failure, ...]]:
    """Return the changes that the cloud allows and has room for, in sending order, and a failure for each other.

    Earlier changes get the room. Nothing is evicted or truncated.
    """
    first = [change for change in changes if change.key not in moved_to]
    fitting = [change for change in first if change.after is None]
    room = MAX_TAGS - sum(not rules.is_reserved(key) for key in child.tags) + len(fitting)
    failures = []
    for change in first:
        if change.after is None:
            continue
        if objection := rules.objection(change.key, change.after):
            message = f"The cloud does not allow this tag: {objection}. Correct or exclude it."
            failures.append(Failure(child.id, change.key, "invalid", message, child.parents))
        elif change.before is None and room <= 0:
            message = f"It has no room past {MAX_TAGS} tags. Remove one, or exclude this key."
            failures.append(Failure(child.id, change.key, "no-room", message, child.parents))
        else:
            fitting.append(change)
            room -= change.before is None
    fitting += [change for change in changes if change.key in moved_to]
    return tuple(without_broken_moves(fitting, changes, moved_to)), tuple(failures)


def without_broken_moves(kept: Sequence[Change], proposed: Collection[Change], moved_to: MovedTo) -> list[Change]:
    """Leave a value where it is if the change that would write it under its new key has been dropped."""
    dropped = {change.key for change in proposed if change not in kept} if moved_to else set()
    return [change for change in kept if dropped.isdisjoint(moved_to.get(change.key, ()))]


def without(plan: Plan, unwanted: Collection[Change], earlier: Record | None, rules: TagRules) -> Plan:
    """Return the plan as if these changes had never been planned. Their keys keep what the `earlier` record says."""
    kept = [change for change in plan.changes if change not in unwanted]
    # A change that is kept may have needed the room of a removal that is not.
    changes, failures = fit(plan.child, without_broken_moves(kept, plan.changes, plan.moved_to), rules, plan.moved_to)
    dropped = {rules.fold(change.key) for change in plan.changes if change not in changes}
    earlier = earlier or Record(plan.child.identity)
    record = plan.record_if_unchanged and withdrawn(plan.record_if_unchanged, earlier, dropped)
    return replace(
        plan,
        record_if_unchanged=None if record == earlier else record,
        intent=withdrawn(plan.intent, earlier, dropped) if plan.intent and changes else None,
        changes=changes,
        failures=(*plan.failures, *failures),
    )


def only_approved(plan: Plan, options: PlanOptions) -> Plan:
    """Return the plan with only the changes that a person approved, where approval is needed."""
    if options.approved is None:
        return plan
    withheld = tuple(change for change in plan.changes if change.identity not in options.approved)
    return replace(without(plan, withheld, plan.stored, options.rules), withheld=withheld) if withheld else plan
