"""Plans one resource: the tags that follow its VM, its pins and its spellings, all together.

One change can make another possible. A dropped pin frees its key for the VM's value, a followed tag makes a pin's
filter match, and a removal frees a key for the value of a wrong spelling. So the planner makes a pass over the keys,
then another over the resource as that pass would leave it, and combines the passes into one change for each key.
"""

from collections.abc import Callable

from msgspec.structs import replace

from tagfollow.cloud.backup_rules import NO_RULES, BackupRules
from tagfollow.ledger.records import Claim, Reading, Record, confirmed
from tagfollow.model import Child, TagRules
from tagfollow.report import REPLACES_OTHERS_VALUE, Change, Reason

from . import findings
from .backups import keeping_backups
from .options import PlanOptions
from .plan import Plan, fit, only_approved
from .single_pass import single_pass
from .skips import why_skipped

# The longest chain is a dropped pin, a move into its key, a filter that this changes, and that filter's key following.
MAX_PASSES = 6


def plan(
    options: PlanOptions,
    child: Child,
    stored: Record | None = None,
    read: Reading = Reading(),  # noqa: B008
    backup_rules: Callable[[], BackupRules] = lambda: NO_RULES,
) -> Plan:
    """Return the plan after which a second one would change nothing.

    `backup_rules` is called only when there is a change to check, so an idle run does not read them.
    """

    def one_pass(child: Child, stored: Record | None) -> Plan:
        made = single_pass(options, child, stored, read)
        return keeping_backups(made, options, backup_rules()) if made.changes else made

    whole = latest = one_pass(child, stored)
    for _ in range(MAX_PASSES - 1):
        if not _may_lead_to_more(latest, options):
            break
        latest = one_pass(replace(child, tags=latest.tags_after()), _record_after(latest, read, options.rules))
        whole = _combined(whole, latest, options.rules)
    if options.policy.require and not why_skipped(child, options.policy):
        whole = replace(whole, findings=(*whole.findings, *findings.unmet_requirements(whole, options)))
    return only_approved(whole, options)


def _may_lead_to_more(made: Plan, options: PlanOptions) -> bool:
    if not (made.changes or made.record_if_unchanged):
        return False
    has_pin = made.stored is not None and any(claim.pinned for claim in made.stored.claims.values())
    return has_pin or bool(options.policy.keys or options.policy.filters_on(made.child.id))


def _record_after(made: Plan, read: Reading, rules: TagRules) -> Record | None:
    """Return the record as it will be once the plan has been carried out."""
    if made.intent is None:
        return made.record_if_unchanged or made.stored
    return confirmed(made.intent, None, [(rules.fold(change.key), change.before) for change in made.changes], read)


def _combined(first: Plan, second: Plan, rules: TagRules) -> Plan:
    """Return one plan with the effect of both. The second was made for the resource as the first leaves it."""
    child, fold = first.child, rules.fold
    net = {fold(change.key): change for change in first.changes}
    for change in second.changes:
        earlier = net.pop(fold(change.key), None)
        if earlier is None:
            net[fold(change.key)] = change
        elif earlier.before != change.after:
            both = Change.of(child, earlier.key, earlier.before, change.after, _combined_reason(earlier, change))
            net[fold(change.key)] = replace(both, refresh=earlier.refresh)
    final = {*map(fold, second.tags_after())}
    moved_to = {
        key: targets
        for key, targets in {**first.moved_to, **second.moved_to}.items()
        if final.issuperset(map(fold, targets))
    }
    changes, failures = fit(child, list(net.values()), rules, moved_to)

    last = second.intent or second.record_if_unchanged or second.stored
    if first.changes and changes:
        record = first.record_if_unchanged
    elif first.changes:  # the passes cancel out, so only the record changes
        record = _record_after(second, Reading(), rules)
    else:
        record = second.record_if_unchanged or first.record_if_unchanged
    rewritten = {change.key for change in first.changes}
    still_contested = (row for row in first.findings if row.kind == "contested" and row.key in rewritten)
    return replace(
        second,
        child=child,
        stored=first.stored,
        record_if_unchanged=None if record == first.stored else record,
        intent=_combined_intent(first, last, net, rules) if changes and last else None,
        changes=changes,
        findings=findings.first_of_each((*second.findings, *still_contested)),
        failures=(*second.failures, *failures),
        moved_to=moved_to,
    )


def _combined_reason(first: Change, second: Change) -> Reason:
    """Return the reason for the net change. `undo` relies on it to tell whether the old value was ours."""
    if first.reason in REPLACES_OTHERS_VALUE or (second.reason in REPLACES_OTHERS_VALUE and first.reason == "moved"):
        return first.reason if second.after is None and first.after is None else "taken"
    if first.before is None:
        return first.reason
    return second.reason if second.after is None or second.reason == "moved" else "followed"


def _combined_intent(first: Plan, last: Record, net: dict[str, Change], rules: TagRules) -> Record:
    """Return the last pass's record, changed so that it also holds if the first pass's writes never happen."""
    if first.intent is None:
        return last
    claims, moved = dict(last.claims), dict(last.moved)
    for folded in (rules.fold(change.key) for change in first.changes):
        change, early, late = net.get(folded), first.intent.claims.get(folded), claims.pop(folded, None)
        if claim := late if change is None else _claim_during(change, early, late):
            claims[folded] = claim
        if folded in first.intent.moved:
            moved[folded] = first.intent.moved[folded]
    return replace(last, claims=claims, moved=moved)


def _claim_during(change: Change, early: Claim | None, late: Claim | None) -> Claim | None:
    """Return a claim on the old value if the `early` claim has it, and on the new value if the `late` one has it."""
    if late is None and change.after is None:
        return early
    claims_old = early is not None and change.before in early.values
    values = [value for value in early.values if value != change.after] if early and claims_old else []
    if late and change.after in late.values:
        theirs, refresh = (early.theirs, early.refresh) if early and claims_old else (None, False)
        return replace(late, theirs=theirs, refresh=refresh).within([*values, change.after])
    return early.within(values) if early and any(values) else None
