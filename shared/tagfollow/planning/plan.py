"""The one plan type. An event, `apply`, `undo` and `release` all make it, and one path writes it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from tagfollow.ledger.records import Record
from tagfollow.model import MAX_TAGS, Child, TagRules
from tagfollow.report import Change, Failure, Finding, FindingKind, Held

from .wants import Wanted

UNSETTLED = "A recent write may not show in reads yet. Look again after the settle time."
IN_FLIGHT = "A write to it may still be on its way, so no value moves to another spelling for up to two hours."
# A key that is removed, and the keys under which its value lives on. Its removal waits for their changes.
Heirs = Mapping[str, tuple[str, ...]]


class Plan(Struct, frozen=True):
    child: Child
    record: Record | None = None  # to store if no tag is written; None if the stored one is right
    intent: Record | None = None  # to store before the changes are sent
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()
    failures: tuple[Failure, ...] = ()
    wanted: Wanted = {}
    withheld: tuple[Change, ...] = ()  # left out because nobody approved them
    heirs: Heirs = {}
    held: tuple[Held, ...] = ()  # keys that would have changed if the policy named them

    @classmethod
    def hold(cls, child: Child, kind: FindingKind, message: str) -> "Plan":
        return cls(child, findings=(Finding.of(child, kind, message),))

    @property
    def waits(self) -> bool:
        return any(finding.kind == "unsettled" for finding in self.findings)

    def tags_after(self) -> dict[str, str]:
        return tags_after(self.child, self.changes)


def tags_after(child: Child, changes: Iterable[Change]) -> dict[str, str]:
    tags = {**child.tags, **{change.key: change.after for change in changes}}
    return {key: value for key, value in tags.items() if value is not None}


def fit(
    child: Child, changes: Sequence[Change], rules: TagRules, heirs: Heirs
) -> tuple[tuple[Change, ...], tuple[Failure, ...]]:
    """The changes that the cloud has room for and allows, in the order of sending, and a failure for each of the rest.

    Earlier changes get the room. Nothing is evicted or truncated.
    """
    fitting = [change for change in changes if change.after is None and change.key not in heirs]
    room = MAX_TAGS - sum(not rules.is_reserved(key) for key in child.tags) + len(fitting)
    failures = []
    for change in changes:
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
    fitting += [change for change in changes if change.key in heirs]
    return tuple(without_orphans(fitting, changes, heirs)), tuple(failures)


def without_orphans(kept: Sequence[Change], proposed: Collection[Change], heirs: Heirs) -> list[Change]:
    """A value stays where it is if the change that would carry it on is not among those kept."""
    dropped = {change.key for change in proposed if change not in kept} if heirs else set()
    return [change for change in kept if dropped.isdisjoint(heirs.get(change.key, ()))]
