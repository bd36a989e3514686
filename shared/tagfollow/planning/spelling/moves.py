"""Decides which of a resource's wrongly spelt tags can move to the right key, and why the others stay."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from tagfollow.cloud.kinds import kind_of
from tagfollow.ledger.records import Claim, Reading
from tagfollow.planning import findings, guards
from tagfollow.planning.decisions import KeyState
from tagfollow.planning.findings import IN_FLIGHT, UNSETTLED
from tagfollow.planning.rules import DesiredTag, DesiredTags, Subject, is_named
from tagfollow.policy.key_classes import KeyClass
from tagfollow.report import Finding, FindingKind, Held, Reason

from .sources import matches_two


class WrongKey(Struct, frozen=True):
    """A tag of the resource under a wrong spelling."""

    name: str
    folded: str
    value: str
    claim: Claim | None  # only if it holds this value

    @property
    def is_our_copy(self) -> bool:
        return self.claim is not None and self.claim.origin != "adopted" and self.claim.theirs != self.value


class Move(Struct, frozen=True):
    name: str  # the right spelling
    value: str  # the value that the right spelling has, or will have
    source: WrongKey | None  # where that value comes from, unless the right spelling is there already
    removals: dict[WrongKey, Reason]
    again: bool  # we had moved one of these before, and it is back


class Misspellings(Struct):
    moves: dict[str, Move] = {}  # by the right spelling, folded
    left_alone: set[str] = set()  # folded keys that no other rule may touch meanwhile
    findings: list[Finding] = []
    held: list[Held] = []


def find(subject: Subject, desired: DesiredTags, read: Reading, pinned: Collection[str]) -> Misspellings:
    child, record, options = subject
    if not options.policy.keys or kind_of(child.role).add_only:
        return Misspellings()
    found, tags = Misspellings(), child.by_key(options.rules)
    by_right: dict[str, list[WrongKey]] = defaultdict(list)
    for folded, (name, value) in sorted(tags.items()):
        rights = options.right_keys(name)
        folded_rights = set(map(options.rules.fold, rights))
        if not rights or folded in folded_rights or not {folded, *folded_rights}.isdisjoint(pinned):
            continue
        found.left_alone.add(folded)
        if accept := options.acceptance(child, name) or options.acceptance(child, rights[0]):
            found.findings.append(findings.accepted(child, accept, name, value, None))
        elif len(rights) > 1:
            found.findings.append(Finding.of(child, "ambiguous", matches_two(name, rights), name, value))
        else:
            claim = record.claims.get(folded)
            wrong = WrongKey(name, folded, value, claim if claim and value in claim.values else None)
            if guard := _guard(wrong, rights[0], desired, subject):
                found.held.append(guards.held_back(rights[0], guard, options))
            else:
                by_right[rights[0]].append(wrong)
    for right, wrongs in by_right.items():
        folded = options.rules.fold(right)
        name, present = tags.get(folded, (right, None))
        _RightKey(subject, name, folded, present, desired.get(folded), wrongs).decide(found, read)
    return found


def _guard(wrong: WrongKey, right: str, desired: DesiredTags, subject: Subject) -> KeyClass | None:
    """Return the class of a guarded tag that may not move, because nothing names it and it is not our copy."""
    options = subject.options
    if wrong.is_our_copy or is_named(right, desired.get(options.rules.fold(right)), options):
        return None
    return options.guard(right, wrong.value, wrong.name)


class _RightKey(Struct):
    """One right spelling, and the wrong ones that the resource has for it."""

    subject: Subject
    name: str
    folded: str
    present: str | None
    tag: DesiredTag | None
    wrongs: list[WrongKey]

    @property
    def desired_value(self) -> str | None:
        return self.tag.value if self.tag else None

    def decide(self, found: Misspellings, read: Reading) -> None:
        if obstacle := self._obstacle(read):
            self._hold(found, *obstacle)
            return
        # The resource's own value takes precedence over a copy of ours.
        source = min(self.wrongs, key=lambda wrong: wrong.is_our_copy) if self.present is None else None
        value = source.value if source else self.present or ""
        removals = {wrong: reason for wrong in self.wrongs if (reason := self._reason_to_remove(wrong, value))}
        if staying := [wrong for wrong in self.wrongs if wrong not in removals]:
            other = source.name if source else self.name
            message = f"It has both {other} and {staying[0].name}, with different values. Both are kept; remove one."
            self._hold(found, "conflict", message)
        if removals and not (staying and source):
            found.moves[self.folded] = Move(self.name, value, source, removals, self._is_back())

    def _obstacle(self, read: Reading) -> tuple[FindingKind, str] | None:
        """Return why nothing may move yet. A value is removed only when its new spelling is sure to stay."""
        _, record, options = self.subject
        keys = (self.folded, *(wrong.folded for wrong in self.wrongs))
        if not all(read.of(key).settled for key in keys):
            return "unsettled", UNSETTLED
        if not read.no_write_in_flight:
            return "skipped", IN_FLIGHT
        if options.forgives(self.folded):
            return None
        if any(key in record.undone for key in keys):
            return "contested", findings.UNDONE
        if self._is_back() and record.strips.get(self.folded, 0) >= options.policy.restores:
            return "contested", (
                f"Something keeps putting {self.wrongs[0].name} back. If that is Terraform, correct the spelling in "
                "its configuration. Then run `apply --resume`."
            )
        return None

    def _is_back(self) -> bool:
        return any(self.subject.record.moved.get(wrong.folded) for wrong in self.wrongs)

    def _reason_to_remove(self, wrong: WrongKey, value: str) -> Reason | None:
        """Return why the wrong spelling can be removed, or None if that would lose a value that is not ours."""
        policy = self.subject.options.policy
        mean_the_same = all(
            policy.right_values(self.name, each) == (self.desired_value,) for each in (wrong.value, value)
        )
        if wrong.value == value or mean_the_same:
            return "moved"
        if wrong.is_our_copy and policy.remove:
            return "unwanted"
        if (
            wrong.claim and self.present is not None and self.present == self.desired_value
        ):  # the second half of an earlier move
            return "taken" if wrong.claim.theirs == wrong.value else "moved"
        if self._is_taken_over():
            return "taken"
        return "retired" if self.present is not None and policy.retire.match(wrong.name) else None

    def _is_taken_over(self) -> bool:
        if self.tag is None or self.desired_value is None:
            return False
        key = KeyState(self.name, self.desired_value, self.present, claim=None)
        return self.tag.rule(key, self.subject).take_over == "asked"

    def _hold(self, found: Misspellings, kind: FindingKind, message: str) -> None:
        """Report that nothing moves. A missing right spelling stays missing, or it would hide the value."""
        if self.present is None:
            found.left_alone.add(self.folded)
        value = self.wrongs[0].value if self.present is None else self.present
        finding = Finding.of(self.subject.child, kind, message, self.name, value, self.desired_value)
        found.findings.append(finding.as_unfinished() if kind == "skipped" else finding)
