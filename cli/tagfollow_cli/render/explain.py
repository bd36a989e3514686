"""`explain`: each key of a child, whose it is and why, and who changed it."""

import shlex
from collections.abc import Iterator

from click import style
from msgspec import Struct
from msgspec.structs import replace

from tagfollow.cloud.kinds import kind_of
from tagfollow.engine import operations, pins
from tagfollow.engine.context import Context, Mode
from tagfollow.engine.reconciler import Reconciler
from tagfollow.ledger import journal, pauses
from tagfollow.ledger.history import PastChange, past_changes
from tagfollow.ledger.records import HISTORY, Claim, Record
from tagfollow.ledger.store import decode
from tagfollow.model import Child, Role
from tagfollow.planning.backups import backup_warnings
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan
from tagfollow.planning.treatments import Subject, as_default
from tagfollow.planning.verdicts import Key
from tagfollow.planning.wants import Want
from tagfollow.policy.key_classes import masked
from tagfollow_cli.text import plain, shown, shown_value

from .fleet_report import FleetReport
from .groups import change_text
from .runs import change_line
from .table import flagged, marked

_ORIGINS = {
    "added": "tagfollow added it",
    "taken": "tagfollow took it over, from another value",
    "adopted": "it already matched when tagfollow met it, so it follows changes but is not removed",
}
_CLOUD_COPY = "it was copied from the VM when the disk was made, so it follows that VM's tag"


class Tag(Struct, frozen=True):
    key: str
    value: str | None
    owner: str  # "tagfollow", "resource", "protected" or "nobody"
    why: str
    wanted: str | None


class Explanation(Struct, frozen=True):
    resource: str
    role: Role | None
    parents: tuple[str, ...]
    paused: bool
    tags: list[Tag]
    plan: FleetReport
    history: list[PastChange]
    pause_command: str
    written: bool  # tagfollow has written to it, though the journal may no longer say when


def explanations(
    context: Context, options: PlanOptions, id: str, report: FleetReport, pause: list[str]
) -> list[Explanation]:
    """Of a child, or of each child of a VM. A deleted child has its history for as long as its record is kept.

    `pause` is the command that pauses a resource in this place, less the id.
    """
    reconciler = Reconciler(context, Mode.DRY_RUN, report, "explain")
    operation = operations.follow(context.cloud, options)
    seen = operation.read([id])
    if seen.children or seen.parents or seen.failures:
        plans = _with_pins(reconciler, options, id, [task.plan for task in reconciler.plan(operation, seen)])
    else:
        seen = context.cloud.fetch([id])
        plans = [task.plan for task in reconciler.plan(operations.pin(context.cloud, options), seen)]
    if id in seen.missing and context.ledger.get("child", [id]):
        report.missing.remove(id)
        plans = [Plan.hold(Child(id, {}), "skipped", "It no longer exists.")]
    paused = pauses.paused(context.ledger)
    return [_explain(context, plan, paused, report.run, pause) for plan in plans]


def _with_pins(reconciler: Reconciler, options: PlanOptions, id: str, followed: list[Plan]) -> list[Plan]:
    """A pin's keys are planned apart from those that follow a VM. A reader wants the two as one."""
    cloud, ledger = reconciler.context.cloud, reconciler.context.ledger
    plans = {plan.child.id: plan for plan in followed}
    pinned = {*options.policy.pinned, *pins.dropped(ledger, options.policy)}
    if ids := sorted(each for each in {id, *plans} if each in pinned or options.policy.filters_on(each)):
        for task in reconciler.plan(operations.pin(cloud, options), cloud.fetch(ids)):
            pin = task.plan
            if pin.child.id in pinned or options.policy.matching(pin.child.id, pin.child.tags):
                plans[pin.child.id] = _joined(plans[pin.child.id], pin) if pin.child.id in plans else pin
    return list(plans.values())


def _joined(followed: Plan, pin: Plan) -> Plan:
    said = {(finding.key, finding.message) for finding in followed.findings}
    return replace(
        followed,
        changes=followed.changes + pin.changes,
        findings=followed.findings + tuple(row for row in pin.findings if (row.key, row.message) not in said),
        failures=followed.failures + pin.failures,
        held=followed.held + pin.held,
        wanted={**followed.wanted, **pin.wanted},
    )


def _explain(context: Context, plan: Plan, paused: set[str], run: str, pause: list[str]) -> Explanation:
    child, ledger = plan.child, context.ledger
    row = ledger.get("child", [child.id]).get(child.id)
    record = decode(row, Record) if row else Record()
    claims = record.claims if record.identity == child.identity else {}
    held, subject = child.held(context.cloud.rules), Subject(child, record, context.options)
    entries = [decode(entry, journal.Entry) for entry in ledger.get("journal", record.history).values()]
    tags = []
    rows = (row.key for each in (plan.findings, plan.changes, plan.held) for row in each)
    found = {context.cloud.rules.fold(key): key for key in rows if key}
    names = found | {folded: want.key for folded, want in plan.wanted.items()}
    for folded in sorted({*held, *names}, key=str.lower):
        want = plan.wanted.get(folded)
        key, value = held.get(folded) or (names[folded], None)
        claim = claims.get(folded)
        owner, why = _owner(context, key, value, claim, is_wanted=want is not None)
        if claim and owner == "tagfollow" and claim.origin == "taken":
            why = _how_taken(context, folded, claim, record, entries)
        is_kept = bool(want and value is not None and _keeps(subject, key, value, claim, want))
        is_own_or_kept = is_kept or owner == "resource"
        if want and want.treatment is as_default and is_own_or_kept and value != want.value:
            tags.append(Tag(key, value, owner, why + "; a default does not replace it", None))
        elif want and is_kept:
            tags.append(Tag(key, value, owner, why + _as_kept(child, value, want), None))
        else:
            tags.append(Tag(key, value, owner, why + _as_wanted(want), want.value if want else None))
    history = past_changes(entries, context.cloud.name)
    pending = FleetReport(
        run=run,
        dry_run=True,
        changes=list(plan.changes),
        findings=list(plan.findings),
        failures=list(plan.failures),
        held=list(plan.held),
    )
    if plan.changes:
        rules = context.cloud.backup_rules()
        pending.warnings, pending.unchecked = backup_warnings(child, plan.changes, rules), list(rules.unread)
    tags = [replace(tag, value=masked(tag.key, tag.value), wanted=masked(tag.key, tag.wanted)) for tag in tags]
    stopped = pauses.EVERYTHING in paused or pauses.covers(paused, child)
    command = shlex.join([*pause, child.id])
    return Explanation(
        child.id, child.role, child.parents, stopped, tags, pending, history, command, bool(record.history)
    )


def _keeps(subject: Subject, key: str, value: str, claim: Claim | None, want: Want) -> bool:
    """Ask the planner's own treatment whether this value stays whatever is wanted, as most do on a snapshot."""
    return want.treatment(Key(key, want.value, value, claim, restorable=True), subject).history


def _as_wanted(want: Want | None) -> str:
    if want is None:
        return ""
    return "; what is wanted is in doubt" if want.doubt else f"; wanted by {want.source} {want.given}".rstrip()


def _as_kept(child: Child, value: str | None, want: Want) -> str:
    now = (
        f", though {want.source} now says {shown_value(want.key, want.value)}"
        if want.value not in (None, value)
        else ""
    )
    return f"; this {kind_of(child.role).noun} keeps the value that it has{now}"


def _how_taken(context: Context, folded: str, claim: Claim, record: Record, entries: list[journal.Entry]) -> str:
    """The same origin marks a take-over and the cloud's own copy. Only the journal tells them apart."""
    lines = (line for entry in entries for line in entry.lines if context.cloud.rules.fold(line.key) == folded)
    if any(line.reason == "taken" and line.state != "refused" for line in lines):
        return _ORIGINS["taken"]
    has_whole_history = len(entries) == len(record.history) < HISTORY
    if claim.seed or (has_whole_history and not record.moved):
        return _CLOUD_COPY
    return "tagfollow took charge of a value that was already there"


def _owner(context: Context, key: str, value: str | None, claim: Claim | None, is_wanted: bool) -> tuple[str, str]:
    if value is None:
        return "nobody", "it is absent"
    if claim and value == claim.theirs:
        return "resource", "a take-over has claimed it and has not replaced it yet"
    if claim and value in claim.values and claim.origin == "adopted" and not is_wanted:
        return "tagfollow", "it already matched when tagfollow met it, so it stays although it is not wanted now"
    if claim and value in claim.values:
        return "tagfollow", _ORIGINS[claim.origin]
    if context.options.protects(key) and not is_wanted:  # a pin may want a platform's key
        return "protected", "tagfollow never touches this key"
    return "resource", "someone changed it after tagfollow did" if claim else "tagfollow has no claim on it"


def _without_history(explanation: Explanation) -> str:
    return "Its history has expired from the journal." if explanation.written else "tagfollow has never written to it."


def lines(explanation: Explanation) -> Iterator[str]:
    plan, id = explanation.plan, plain(explanation.resource)
    vms = plain(", ".join(explanation.parents)) or "no VM"
    held_by = f"{explanation.role} of {vms}" if explanation.role else "follows no VM"
    yield f"{style(id, bold=True)}\n  {held_by}{'; paused' if explanation.paused else ''}"
    yield from (f"  {flagged('unchecked', '')}: {plain(why)}" for why in plan.unchecked)
    yield from (f"  {flagged(f.kind, '')}: {plain(f.message)}" for f in plan.findings if f.key is None)
    for tag in explanation.tags:
        owner = "its own" if tag.owner == "resource" else tag.owner
        yield f"\n  {style(shown(tag.key), bold=True)} = {shown(tag.value)}  [{owner}]\n    {plain(tag.why)}"
        yield from (f"    next: {marked(c.action, change_text(c))}" for c in plan.changes if c.key == tag.key)
        for finding in (finding for finding in plan.findings if finding.key == tag.key):
            rival = "" if finding.kind == "required" else f"with {shown_value(tag.key, finding.wanted)}"
            yield f"    {flagged(finding.kind, rival)}: {plain(finding.message)}"
        yield from (f"    {flagged('held', '')}: {plain(row.reason)}" for row in plan.held if row.key == tag.key)
        yield from (f"    {flagged('backup', '')}: {plain(w.message)}" for w in plan.warnings if tag.key in w.keys)
        yield from (f"    {plain(f.code)}: {plain(f.message)}" for f in plan.failures if f.key == tag.key)
    yield style("\n  History" if explanation.history else f"\n  {_without_history(explanation)}", bold=True)
    yield from (f"    {change_line(step)}" for step in explanation.history)
    if explanation.history and not explanation.paused:
        yield f"\n  To stop writes to it: {plain(explanation.pause_command)}"
    yield ""
