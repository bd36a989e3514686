"""Which of a child's wrong spellings can move to the right one now, and why the others stay."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from tagfollow.ledger.records import Claim, Reading
from tagfollow.policy.key_classes import KeyClass
from tagfollow.report import Finding, FindingKind, Held, Reason

from . import findings, guards
from .plan import IN_FLIGHT, UNSETTLED
from .respelling import matches_two
from .treatments import Subject
from .verdicts import Key
from .wants import Want, Wanted, is_named


class Wrong(Struct, frozen=True):
    """A tag of the child under a wrong spelling."""

    name: str
    folded: str
    value: str
    claim: Claim | None  # only if it holds this value

    @property
    def is_our_copy(self) -> bool:
        return self.claim is not None and self.claim.origin != "adopted" and self.claim.theirs != self.value


class Move(Struct, frozen=True):
    name: str  # the right spelling
    value: str  # what is taken to stand there
    bringer: Wrong | None  # whose value that is, unless the right spelling stands already
    going: dict[Wrong, Reason]
    again: bool  # we had moved one of these before, and it is back


class Misspellings(Struct):
    moves: dict[str, Move] = {}  # by the right spelling, folded
    left_alone: set[str] = set()  # folded keys that no other rule may touch meanwhile
    findings: list[Finding] = []
    held: list[Held] = []


def find(subject: Subject, wants: Wanted, read: Reading, pinned: Collection[str]) -> Misspellings:
    child, record, options = subject
    found, held = Misspellings(), child.held(options.rules)
    by_right: dict[str, list[Wrong]] = defaultdict(list)
    for folded, (name, value) in sorted(held.items()):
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
            wrong = Wrong(name, folded, value, claim if claim and value in claim.values else None)
            if guard := _guard(wrong, rights[0], wants, subject):
                found.held.append(guards.held_back(rights[0], guard, options))
            else:
                by_right[rights[0]].append(wrong)
    for right, wrongs in by_right.items():
        folded = options.rules.fold(right)
        name, has = held.get(folded, (right, None))
        _Entry(subject, name, folded, has, wants.get(folded), wrongs).decide(found, read)
    return found


def _guard(wrong: Wrong, right: str, wants: Wanted, subject: Subject) -> KeyClass | None:
    """Return the class of a guarded tag that may not move, because nothing names it and it is not our copy."""
    options = subject.options
    if wrong.is_our_copy or is_named(right, wants.get(options.rules.fold(right)), options):
        return None
    return options.guard(right, wrong.value, wrong.name)


class _Entry(Struct):
    """One right spelling, and the wrong ones that the child has for it."""

    subject: Subject
    name: str
    folded: str
    has: str | None
    want: Want | None
    wrongs: list[Wrong]

    @property
    def wanted(self) -> str | None:
        return self.want.value if self.want else None

    def decide(self, found: Misspellings, read: Reading) -> None:
        if obstacle := self._obstacle(read):
            self._hold(found, *obstacle)
            return
        # A value of the child's own goes before a copy of ours.
        bringer = min(self.wrongs, key=lambda wrong: wrong.is_our_copy) if self.has is None else None
        value = bringer.value if bringer else self.has or ""
        going = {wrong: reason for wrong in self.wrongs if (reason := self._reason_to_go(wrong, value))}
        if staying := [wrong for wrong in self.wrongs if wrong not in going]:
            other = bringer.name if bringer else self.name
            message = f"It has both {other} and {staying[0].name}, with different values. Both are kept; remove one."
            self._hold(found, "conflict", message)
        if going and not (staying and bringer):
            found.moves[self.folded] = Move(self.name, value, bringer, going, self._is_back())

    def _obstacle(self, read: Reading) -> tuple[FindingKind, str] | None:
        """A value is removed only in the certainty that its new spelling stands, and will stay."""
        _, record, options = self.subject
        keys = (self.folded, *(wrong.folded for wrong in self.wrongs))
        if not all(read.of(key).settled for key in keys):
            return "unsettled", UNSETTLED
        if not read.calm:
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

    def _reason_to_go(self, wrong: Wrong, value: str) -> Reason | None:
        """None if that would lose a value that is not ours to drop."""
        policy = self.subject.options.policy
        mean_the_same = all(policy.right_values(self.name, each) == (self.wanted,) for each in (wrong.value, value))
        if wrong.value == value or mean_the_same:
            return "moved"
        if wrong.is_our_copy and policy.remove:
            return "unwanted"
        if wrong.claim and self.has is not None and self.has == self.wanted:  # the second half of an earlier move
            return "taken" if wrong.claim.theirs == wrong.value else "moved"
        if self._is_taken_over():
            return "taken"
        return "retired" if self.has is not None and policy.retire.match(wrong.name) else None

    def _is_taken_over(self) -> bool:
        if self.want is None or self.wanted is None:
            return False
        key = Key(self.name, self.wanted, self.has, claim=None, restorable=True)
        return self.want.treatment(key, self.subject).take == "asked"

    def _hold(self, found: Misspellings, kind: FindingKind, message: str) -> None:
        """While the right spelling is missing it stays so, or the child's value would be hidden behind another."""
        if self.has is None:
            found.left_alone.add(self.folded)
        value = self.wrongs[0].value if self.has is None else self.has
        finding = Finding.of(self.subject.child, kind, message, self.name, value, self.wanted)
        found.findings.append(finding.as_unfinished() if kind == "skipped" else finding)
