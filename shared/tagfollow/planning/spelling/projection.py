"""Lets the planner decide about a moving value as if it were under the right spelling already.

`as_if_moved` makes that picture of the resource. The other two functions turn the changes and the record that were
decided for it into those of the real resource.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from tagfollow.ledger.records import Claim, Record
from tagfollow.planning.plan import KeysByKey
from tagfollow.planning.rules import Subject, weakest_origin
from tagfollow.report import Change

from .moves import Move

Moves = Mapping[str, Move]  # by the right spelling, folded


def as_if_moved(subject: Subject, moves: Moves) -> Subject:
    if not moves:
        return subject
    child, record, options = subject
    tags, claims = dict(child.tags), dict(record.claims)
    for folded, move in moves.items():
        for wrong in move.removals:
            del tags[wrong.name]
        tags[move.name] = move.value
        standing = claims.pop(folded, None)
        claim = (move.source and move.source.claim) or standing
        if claim := claim and _weakest(claim, move):
            claims[folded] = claim
    return Subject(replace(child, tags=tags), replace(record, claims=claims), options)


def _weakest(claim: Claim, move: Move) -> Claim | None:
    """Return the claim on the right spelling once it is the only place of the values that move."""
    if claim.theirs == move.value:  # a take-over has claimed this very value, under whichever spelling
        return claim
    sources = (wrong.claim for wrong, reason in move.removals.items() if reason == "moved")
    origin = weakest_origin(claim.origin, [source.origin if source else None for source in sources])
    return replace(claim, origin=origin) if origin else None


def real_changes(subject: Subject, moves: Moves, decided: list[Change]) -> tuple[list[Change], KeysByKey]:
    if not moves:
        return decided, {}
    child, fold = subject.child, subject.options.rules.fold
    changes, moved_to = {fold(change.key): change for change in decided}, {}
    for folded, move in moves.items():
        change = changes.get(folded)
        final = change.after if change else move.value
        if move.source and final is None:
            del changes[folded]
        elif move.source:
            changes[folded] = Change.of(child, move.name, None, final, "moved")
        for wrong, reason in move.removals.items():
            if change and reason == "moved" and (final is None or change.reason == "taken"):
                reason = change.reason
            changes[wrong.folded] = Change.of(child, wrong.name, wrong.value, None, reason)
            if final is not None:
                moved_to[wrong.name] = (move.name,)
    return list(changes.values()), moved_to


def real_record(subject: Subject, moves: Moves, as_decided: Record, sent: Collection[Change] = ()) -> Record:
    """Put each claim under the key that has its value, and under both keys while that value is on its way."""
    if not moves:
        return as_decided
    _, stored, options = subject
    finals = {options.rules.fold(change.key): change.after for change in sent}
    claims: dict[str, Claim | None] = dict(as_decided.claims)
    moved, strips, undone = dict(as_decided.moved), dict(as_decided.strips), set(as_decided.undone)
    for folded, move in moves.items():
        if move.source:
            claim = claims.get(folded)
            claims[move.source.folded] = _holding(claim, move.value)
            claims[folded] = _on_its_way(claim, finals[folded]) if folded in finals else stored.claims.get(folded)
        removals = [wrong for wrong in move.removals if wrong.folded in finals]
        for wrong in removals:
            claim = _holding(claims.get(wrong.folded), wrong.value)
            claims[wrong.folded] = claim and claim.allowing(None)
            moved[wrong.folded] = False
            undone.discard(wrong.folded)
        if removals and move.again:
            strips[folded] = (0 if options.forgives(folded) else stored.strips.get(folded, 0)) + 1
    standing = {key: claim for key, claim in claims.items() if claim}
    return replace(as_decided, claims=standing, moved=moved, strips=strips, undone=tuple(sorted(undone)))


def _holding(claim: Claim | None, value: str) -> Claim | None:
    return claim.within([value]) if claim and value in claim.values else None


def _on_its_way(claim: Claim | None, value: str | None) -> Claim | None:
    """Return the claim on the new key. The resource's own value stays its own there."""
    return Claim(claim.origin, (None, value)) if claim and value in claim.values else None
