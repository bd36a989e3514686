"""From one child, its record and the policy to a plan."""

from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

from tagfollow.ledger.records import Claim, Reading, Record, narrowed
from tagfollow.model import Child
from tagfollow.report import Change, Finding, Held

from . import findings, guards, moves, seeds
from .charges import Charge
from .options import PlanOptions
from .plan import Plan, fit
from .skips import reason_to_skip
from .treatments import Subject, as_own_value
from .verdicts import Key, Verdict, decide
from .wants import Want, Wanted, is_named


class _Ruling(Struct):
    """One key that is not simply in step."""

    key: Key
    verdict: Verdict
    held: Held | None = None  # why it is spared from `mirror` or `retire`


_Rulings = dict[str, _Ruling]  # by folded key


def plan(charge: Charge, options: PlanOptions, child: Child, stored: Record | None, read: Reading) -> Plan:
    if reason := reason_to_skip(child, options.policy):
        return Plan.hold(child, "skipped", reason)
    wants, held = guards.sift(charge.wanted(child, options), child, stored, options)
    if stored and _is_at_peace(child, stored, wants, options, charge.pinned):
        return charge.checked(Plan(child, wanted=wants, held=held), options)
    made = _ruled(charge, options, child, stored, wants, read)
    return charge.checked(replace(made, held=tuple(dict.fromkeys((*held, *made.held)))) if held else made, options)


def _is_at_peace(child: Child, record: Record, wants: Wanted, options: PlanOptions, pinned: bool) -> bool:
    """Most of a fleet, most of the time: it has just the wanted tags, each is claimed, and nothing is pending."""
    tags, claims = child.tags, record.claims
    if not len(tags) == len(claims) == len(wants) or record.undone or record.strips or record.contested:
        return False
    for folded, want in wants.items():
        if not _is_in_step(want, tags.get(want.key), record, folded, pinned):
            return False
    return record.met or not seeds.are_dealt_with(child, options.policy)


def _ruled(
    charge: Charge, options: PlanOptions, child: Child, stored: Record | None, wants: Wanted, read: Reading
) -> Plan:
    record = stored or Record(child.identity, spelling=child.spelling if charge.pinned else "")
    subject = Subject(child, record, options)
    misspelt = charge.misspelt(subject, wants, read)
    respelt = moves.as_if_made(subject, misspelt.moves)

    rulings, set_aside = _rule_on_keys(charge, respelt, wants, read, misspelt.left_alone)
    _stay_out_of_a_fight(respelt.record, rulings)
    proposed, heirs = moves.real_changes(subject, misspelt.moves, _proposed(respelt, rulings.values()))
    changes, failures = fit(child, proposed, options.rules, heirs)

    found = _one_of_a_kind([*misspelt.findings, *set_aside, *_findings(subject, rulings.values())])
    changed = {options.rules.fold(change.key) for change in changes}
    resting = _resting(respelt, rulings, charge.pinned)
    resting = replace(resting, contested=_contested(charge, subject, found, changed))
    written = {folded: ruling for folded, ruling in rulings.items() if ruling.verdict.write and folded in changed}
    to_store = moves.real_record(subject, misspelt.moves, resting)
    is_first_meeting = stored is None and child.seeded and not charge.pinned
    intent = None
    if changes:
        intent = moves.real_record(subject, misspelt.moves, _intent(resting, written, charge.pinned), changes)
        changes = tuple(_marked(change, intent, options) for change in changes)
    return Plan(
        child,
        record=to_store if to_store != record or is_first_meeting else None,
        intent=intent,
        changes=changes,
        findings=found,
        failures=failures,
        wanted=wants,
        heirs=heirs,
        held=(*misspelt.held, *(ruling.held for ruling in rulings.values() if ruling.held)),
    )


def _rule_on_keys(
    charge: Charge, subject: Subject, wants: Wanted, read: Reading, left_alone: Collection[str]
) -> tuple[_Rulings, list[Finding]]:
    """Also gives the findings on keys that get no ruling, and whose claims therefore stay as they are."""
    child, record, options = subject
    held = child.held(options.rules)
    rulings, set_aside = {}, []
    for folded in sorted(charge.keys(subject, wants)):
        want = wants.get(folded)
        name, has = held.get(folded) or (want.key if want else folded, None)
        if _is_in_step(want, has, record, folded, charge.pinned):
            continue
        if folded in left_alone or charge.protects(options, name):
            continue
        accept, trust = options.acceptance(child, name), read.of(folded)
        treat = want.treatment if want else charge.unwanted
        key = treat(_facts(subject, folded, name, want, has, trust), subject)
        if want and want.doubt and not (key.history and has is not None):
            doubt = Finding.of(child, "ambiguous", want.doubt, name, has)
            set_aside.append(findings.accepted(child, accept, name, has, None) if accept else doubt)
            continue
        ruling = _ruling(key, trust, options)
        if not accept:
            rulings[folded] = ruling
        elif ruling.verdict.write or (ruling.verdict.finding and key.has != key.want):
            set_aside.append(findings.accepted(child, accept, name, has, key.want))
    return rulings, set_aside


def _ruling(key: Key, read: Reading, options: PlanOptions) -> _Ruling:
    """Neither `mirror` nor a wildcard in `retire` removes a guarded key that is not ours."""
    verdict = decide(key, read)
    if key.purge and not key.named and (guard := options.guard(key.name, key.has)):
        spared = replace(key, purge=None)
        is_held = verdict.write == key.purge
        return _Ruling(spared, decide(spared, read), guards.held_back(key.name, guard, options) if is_held else None)
    return _Ruling(key, verdict)


def _is_in_step(want: Want | None, has: str | None, record: Record, folded: str, pinned: bool) -> bool:
    """The usual case, which needs no ruling: the wanted value stands, and is all that we claim."""
    claim = record.claims.get(folded)
    if want is None or want.value is None or claim is None or record.undone or want.treatment is as_own_value:
        return False
    return has == want.value and claim.values == (has,) and claim.pinned == pinned


def _facts(subject: Subject, folded: str, name: str, want: Want | None, has: str | None, read: Reading) -> Key:
    _, record, options = subject
    wanted = want.value if want else None
    is_forgiven = options.forgives(folded)
    is_right_again = has == wanted and read.settled
    return Key(
        name,
        wanted,
        has,
        claim=narrowed(record.claims.get(folded), has, read),
        restorable=is_forgiven or record.strips.get(folded, 0) < options.policy.restores,
        undone=folded in record.undone and not (is_forgiven or is_right_again),
        named=is_named(name, want, options),
    )


def _stay_out_of_a_fight(record: Record, rulings: _Rulings) -> None:
    """Whoever strips every key that we added would strip a new one too."""
    added = [rulings.get(key) for key, claim in record.claims.items() if claim.origin == "added" and not claim.pinned]
    current = [ruling for ruling in added if not _is_rightly_gone(ruling)]
    if not (current and all(map(_is_lost, current))):
        return
    for ruling in rulings.values():
        is_new = ruling.verdict.write == "missing" and ruling.key.claim is None
        if is_new and not ruling.key.take:
            ruling.verdict = Verdict(None, finding="contested")


def _is_rightly_gone(ruling: _Ruling | None) -> bool:
    return ruling is not None and ruling.key.want is None and ruling.key.has is None


def _is_lost(ruling: _Ruling | None) -> bool:
    if ruling is None or ruling.key.undone:
        return False
    return ruling.verdict.finding == "contested" and not ruling.verdict.write


def _proposed(subject: Subject, rulings: Iterable[_Ruling]) -> list[Change]:
    """`enforce` keys come first, and so get the room."""
    changes = [
        Change.of(subject.child, ruling.key.name, ruling.key.has, ruling.key.want, ruling.verdict.write)
        for ruling in rulings
        if ruling.verdict.write
    ]
    return sorted(changes, key=lambda change: not subject.options.policy.enforce.match(change.key))


def _marked(change: Change, intent: Record, options: PlanOptions) -> Change:
    """Mark a change that replaces the cloud's own copy, for the report and the journal."""
    claim = intent.claims.get(options.rules.fold(change.key)) if change.reason == "taken" else None
    return replace(change, refresh=True) if claim and claim.refresh else change


def _findings(subject: Subject, rulings: Iterable[_Ruling]) -> list[Finding]:
    child, _, options = subject
    return [
        findings.of_key(child, ruling.key, ruling.verdict.finding, bool(ruling.verdict.write), options.rules)
        for ruling in rulings
        if ruling.verdict.finding
    ]


def _one_of_a_kind(found: Iterable[Finding]) -> tuple[Finding, ...]:
    """The first for each key."""
    first: dict[tuple[str | None, str], Finding] = {}
    for finding in found:
        first.setdefault((finding.key, finding.kind), finding)
    return tuple(first.values())


def _contested(charge: Charge, subject: Subject, found: Iterable[Finding], changed: Collection[str]) -> tuple[str, ...]:
    """Return the keys that have stopped following because of another tool, which `status` counts."""
    _, record, options = subject
    kinds = {(options.rules.fold(row.key), row.kind) for row in found if row.key}
    keys = {key for key, kind in kinds if kind == "contested" and key not in changed and key not in record.undone}
    # This plan says nothing about a key that is unsettled, or that the other charge looks after.
    keys.update(key for key in record.contested if (key, "unsettled") in kinds or not charge.has_key(subject, key))
    return tuple(sorted(keys))


def _resting(subject: Subject, rulings: _Rulings, pinned: bool) -> Record:
    """The record as it should be for as long as no tag is written."""
    child, record, options = subject
    claims = dict(record.claims)
    for folded, ruling in rulings.items():
        if ruling.verdict.claim:
            claims[folded] = replace(ruling.verdict.claim, pinned=pinned)
        else:
            claims.pop(folded, None)
    undone = (
        key for key in record.undone if (rulings[key].key.undone if key in rulings else not options.forgives(key))
    )
    return replace(
        record,
        claims=claims,
        strips={key: count for key, count in record.strips.items() if not options.forgives(key)},
        undone=tuple(sorted(undone)),
        met=record.met or seeds.are_dealt_with(child, options.policy),
    )


def _intent(resting: Record, written: _Rulings, pinned: bool) -> Record:
    """The record that must be stored before these keys are written."""
    claims, strips = dict(resting.claims), dict(resting.strips)
    for folded, ruling in written.items():
        key, verdict = ruling.key, ruling.verdict
        if verdict.origin:
            claim = verdict.claim or Claim(verdict.origin, ())
            claim = replace(claim, origin=verdict.origin, pinned=pinned, seed=False)
            if verdict.write == "taken":
                claim = replace(claim, theirs=key.has, refresh=claim.refresh and claim.theirs == key.has)
            # A purge does not make the value that it removes ours: were it refused, that value is still its owner's.
            claims[folded] = claim.allowing(None) if key.want is None else claim.allowing(key.has, key.want)
        if verdict.strip:
            strips[folded] = strips.get(folded, 0) + 1
    undone = tuple(key for key in resting.undone if key not in written)
    return replace(resting, claims=claims, strips=strips, undone=undone)
