"""The plan that puts back what some runs replaced, wherever our value still stands."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from tagfollow.ledger.journal import Entry, Line
from tagfollow.ledger.records import Claim, Reading, Record
from tagfollow.model import Child, TagRules
from tagfollow.report import Change, Finding

from .moves_back import moves_back
from .options import PlanOptions
from .plan import UNSETTLED, Plan
from .reversal import is_trusted, within_limits
from .treatments import Subject

_REPLACED_THEIRS = ("taken", "retired", "mirrored")  # what such a change replaced was not ours
_AFTER_AN_EDIT = (*_REPLACED_THEIRS, "restored")
_MADE_LATER = "This run's write was refused, and a later run made it. Undo that run, or use --since."
_CHANGED_SINCE = "It has been changed since that run, and is left as it is."


def plan_undo(
    options: PlanOptions, entries: Sequence[Entry], child: Child, stored: Record | None, read: Reading
) -> Plan:
    """`entries` are this child's, from the runs to undo."""
    record, held = stored or Record(child.identity), child.held(options.rules)
    claims, undone = dict(record.claims), set(record.undone)
    changes, findings, earliest = [], [], {}
    lines = _newest_first(entries, child, options.rules)
    for folded, tried in sorted(lines.items()):
        name, has = held.get(folded, (tried[0].key, None))
        claim = claims.get(folded)
        if claim and _awaits_take_over(claim, has, tried):
            undone.add(folded)
            if not claim.refresh:
                claims[folded] = claim.without(has)
        made = [line for line in tried if line.state != "refused"]
        if not made:
            if has is not None and has == tried[0].after:
                findings.append(Finding.of(child, "skipped", _MADE_LATER, name, has, tried[-1].before))
        elif not is_trusted(claim, has, read.of(folded)):
            findings.append(Finding.of(child, "unsettled", UNSETTLED, name, has))
        elif first := _start_of_chain(reversed(made), has, claim):
            if first.before != has:
                changes.append(Change.of(child, name, has, first.before, "undone"))
                earliest[folded] = first
        elif all(has != line.before for line in made):
            findings.append(Finding.of(child, "skipped", _CHANGED_SINCE, name, has, made[-1].before))

    resting = replace(record, claims=claims, undone=tuple(sorted(undone)))
    back = moves_back(Subject(child, record, options), lines, changes, read)
    plan = within_limits(options, child, back.changes, findings + back.findings, back.heirs)
    written = {options.rules.fold(change.key): change for change in plan.changes}
    return replace(
        plan,
        record=resting if stored and resting != stored else None,
        intent=_intent(resting, written, earliest, back.keys) if written else None,
    )


def _newest_first(entries: Sequence[Entry], child: Child, rules: TagRules) -> dict[str, list[Line]]:
    """Each key's lines. Those of an earlier resource with the same id are left out."""
    lines = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.time, reverse=True):
        for line in entry.lines if entry.identity == child.identity else ():
            lines[rules.fold(line.key)].append(line)
    return lines


def _awaits_take_over(claim: Claim, has: str | None, tried: Iterable[Line]) -> bool:
    """One of these runs claimed the value and has not replaced it yet. Once undone, it must not."""
    return has is not None and has == claim.theirs and any(line.reason == "taken" for line in tried)


def _start_of_chain(oldest_first: Iterable[Line], value: str | None, claim: Claim | None) -> Line | None:
    """The first of the changes that led to `value` with no edit by anyone else in between.

    Two workers may write from the same read, so a change need not start from the result of the one before it. Either
    may then have landed last. One that was never answered may not have happened, or may happen late.
    """
    first = None
    passed: set[str | None] = set()  # every value of this chain
    standing: set[str | None] = set()  # those that may be the last
    unanswered: set[str | None] = set()
    for line in oldest_first:
        follows_on = line.before in standing
        starts_alike = first is not None and line.before == first.before
        overlaps = not follows_on and (starts_alike or (line.before in passed and line.reason not in _AFTER_AN_EDIT))
        if not (follows_on or overlaps):
            first, passed, standing, unanswered = line, {line.before}, {line.before}, set()
        if line.state == "sent":
            unanswered.add(line.after)
        elif not overlaps:
            standing = set(unanswered)
        standing.add(line.after)
        passed.add(line.after)
    # A slow write may land after any number of later ones. Until a read has ruled that out, the claim has its value.
    may_have_landed_late = claim is not None and value in claim.values and value in passed
    return first if value in standing or may_have_landed_late else None


def _intent(
    resting: Record, written: Mapping[str, Change], earliest: Mapping[str, Line], moving: Collection[str]
) -> Record:
    claims, undone = dict(resting.claims), {*resting.undone, *written}
    for folded, change in written.items():
        line, claim = earliest[folded], claims.get(folded)
        was_respelt = line.reason == "missing" or (folded in moving and line.reason not in _REPLACED_THEIRS)
        if was_respelt and line.origin is None:
            continue  # it is the child's own value under either spelling
        if line.refresh or line.reason not in _REPLACED_THEIRS:
            claim = claim or Claim(line.origin or "adopted", (), line.pinned)
            claims[folded] = claim.allowing(change.before, change.after)
        elif claim:
            claims[folded] = claim.without(change.after)
    # A wrong spelling that we put back ourselves is no strip.
    moved = {key: is_gone and key not in written for key, is_gone in resting.moved.items()}
    return replace(resting, claims=claims, undone=tuple(sorted(undone)), moved=moved)
