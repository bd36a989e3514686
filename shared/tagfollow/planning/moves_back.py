"""Undoing a move between spellings: the new key goes only once the old one stands again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from tagfollow.ledger.journal import Line
from tagfollow.ledger.records import Reading, Record
from tagfollow.report import Change, Finding, FindingKind

from .plan import IN_FLIGHT, UNSETTLED
from .treatments import Subject

_ONLY_PLACE = "Its value came from another spelling, which these runs do not give back. Use --since, or edit it."


class MovesBack(Struct):
    keys: set[str]  # folded: all that a value has moved from or to
    changes: list[Change] = []
    findings: list[Finding] = []
    heirs: dict[str, tuple[str, ...]] = {}


def moves_back(
    subject: Subject, lines: Mapping[str, Sequence[Line]], changes: Sequence[Change], read: Reading
) -> MovesBack:
    """Of an undo's `changes`, those that lose no value. `lines` are each key's, newest first."""
    child, record, options = subject
    fold, held = options.rules.fold, child.held(options.rules)
    came_from = defaultdict(set)
    for folded, tried in lines.items():
        for heir in (heir for line in tried for heir in line.moved_to):
            came_from[fold(heir)].add(folded)
    back = MovesBack({*came_from, *(old for olds in came_from.values() for old in olds)})
    planned = {fold(change.key): change for change in changes}

    def stands_again(old: str) -> bool:
        """Or need not, since the value that moved was not theirs."""
        after = planned[old].after if old in planned else held[old][1] if old in held else None
        move = next(line for line in lines[old] if line.moved_to)
        was_ours = move.origin in ("added", "taken") and move.reason != "taken"
        goes_further_back = move.origin == "adopted" and old in planned
        return after == move.before or was_ours or goes_further_back

    def is_last_copy(folded: str) -> bool:
        """These runs copied the child's own value from another spelling, which has since gone."""
        was_own = any(line.reason == "missing" and line.origin in (None, "adopted") for line in lines[folded])
        return was_own and all(value != held[folded][1] for key, (_, value) in held.items() if key != folded)

    def obstacle(folded: str, olds: Sequence[str]) -> tuple[FindingKind, str] | None:
        if not olds:
            is_only_place = _absorbed_later(record, folded, lines[folded]) or is_last_copy(folded)
            return ("skipped", _ONLY_PLACE) if is_only_place else None
        if not all(read.of(key).settled for key in (folded, *olds)):
            return "unsettled", UNSETTLED
        if not read.calm:
            return "skipped", IN_FLIGHT
        return None if all(map(stands_again, olds)) else ("skipped", _ONLY_PLACE)

    for folded, change in planned.items():
        is_removal, olds = change.after is None, sorted(came_from.get(folded, ()))
        if is_removal and (stop := obstacle(folded, olds)):
            back.findings.append(Finding.of(child, *stop, change.key, change.before).as_unfinished())
            continue
        back.changes.append(change)
        if is_removal and olds:
            back.heirs[change.key] = tuple(planned[old].key if old in planned else lines[old][0].key for old in olds)
    return back


def _absorbed_later(record: Record, folded: str, tried: Sequence[Line]) -> bool:
    """These runs added the key, and another has since dropped someone's equal value under a wrong spelling."""
    claim = record.claims.get(folded)
    origins = {line.origin for line in tried}
    was_adopted = claim is not None and claim.origin == "adopted" and "adopted" not in origins
    was_given_up = claim is None and not origins.isdisjoint(("added", "taken"))
    return bool(record.moved) and (was_adopted or was_given_up)
