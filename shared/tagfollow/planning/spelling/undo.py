"""Undoes a move between spellings. The value leaves the new key only once the old key has it again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from tagfollow.ledger.journal import Line
from tagfollow.ledger.records import Reading, Record
from tagfollow.planning.findings import IN_FLIGHT, UNSETTLED
from tagfollow.planning.rules import Subject
from tagfollow.report import Change, Finding, FindingKind

_ONLY_PLACE = "Its value came from another spelling, which these runs do not give back. Use --since, or edit it."


class MovesBack(Struct):
    keys: set[str]  # the folded keys that a value has moved from or to
    changes: list[Change] = []
    findings: list[Finding] = []
    moved_to: dict[str, tuple[str, ...]] = {}


def moves_back(
    subject: Subject, lines: Mapping[str, Sequence[Line]], changes: Sequence[Change], read: Reading
) -> MovesBack:
    """Return those of an undo's changes that lose no value. `lines` are each key's journal lines, newest first."""
    child, record, options = subject
    fold, tags = options.rules.fold, child.by_key(options.rules)
    came_from = defaultdict(set)
    for folded, tried in lines.items():
        for target in (target for line in tried for target in line.moved_to):
            came_from[fold(target)].add(folded)
    back = MovesBack({*came_from, *(old for olds in came_from.values() for old in olds)})
    planned = {fold(change.key): change for change in changes}

    def stands_again(old: str) -> bool:
        """Return whether the old key gets its value back, or need not because that value was our copy."""
        after = planned[old].after if old in planned else tags[old][1] if old in tags else None
        move = next(line for line in lines[old] if line.moved_to)
        was_ours = move.origin in ("added", "taken") and move.reason != "taken"
        goes_further_back = move.origin == "adopted" and old in planned
        return after == move.before or was_ours or goes_further_back

    def is_last_copy(folded: str) -> bool:
        """Return whether these runs copied the resource's own value from a spelling that has since gone."""
        was_own = any(line.reason == "missing" and line.origin in (None, "adopted") for line in lines[folded])
        return was_own and all(value != tags[folded][1] for key, (_, value) in tags.items() if key != folded)

    def obstacle(folded: str, olds: Sequence[str]) -> tuple[FindingKind, str] | None:
        if not olds:
            is_only_place = _absorbed_later(record, folded, lines[folded]) or is_last_copy(folded)
            return ("skipped", _ONLY_PLACE) if is_only_place else None
        if not all(read.of(key).settled for key in (folded, *olds)):
            return "unsettled", UNSETTLED
        if not read.no_write_in_flight:
            return "skipped", IN_FLIGHT
        return None if all(map(stands_again, olds)) else ("skipped", _ONLY_PLACE)

    for folded, change in planned.items():
        olds = sorted(came_from.get(folded, ()))
        has_moved_value = any(line.before == change.before for old in olds for line in lines[old] if line.moved_to)
        drops_value = change.after is None or has_moved_value
        if drops_value and (stop := obstacle(folded, olds)):
            back.findings.append(Finding.of(child, *stop, change.key, change.before).as_unfinished())
            continue
        back.changes.append(change)
        if drops_value and olds:
            back.moved_to[change.key] = tuple(planned[old].key if old in planned else lines[old][0].key for old in olds)
    return back


def _absorbed_later(record: Record, folded: str, tried: Sequence[Line]) -> bool:
    """Return whether these runs added the key, and a later one removed someone's equal value in its favour."""
    claim = record.claims.get(folded)
    origins = {line.origin for line in tried}
    was_adopted = claim is not None and claim.origin == "adopted" and "adopted" not in origins
    was_given_up = claim is None and not origins.isdisjoint(("added", "taken"))
    return bool(record.moved) and (was_adopted or was_given_up)
