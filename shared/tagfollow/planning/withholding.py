"""Taking changes out of a finished plan."""

from collections.abc import Collection

from msgspec.structs import replace

from tagfollow.ledger.records import Record, withdrawn
from tagfollow.model import TagRules
from tagfollow.report import Change

from .options import PlanOptions
from .plan import Plan, fit, without_orphans


def only_approved(plan: Plan, stored: Record | None, options: PlanOptions) -> Plan:
    """Return the plan with only the changes that a person approved, where approval is needed."""
    if options.approved is None:
        return plan
    withheld = tuple(change for change in plan.changes if change.identity not in options.approved)
    return replace(without(plan, stored, withheld, options.rules), withheld=withheld) if withheld else plan


def without(plan: Plan, stored: Record | None, withheld: Collection[Change], rules: TagRules) -> Plan:
    """Return the plan as if these changes had never been planned, so that they leave no claim to act on later."""
    kept = without_orphans([change for change in plan.changes if change not in withheld], plan.changes, plan.heirs)
    # A change that is kept may have needed the room of a removal that is not.
    changes, failures = fit(plan.child, kept, rules, plan.heirs)
    dropped = {rules.fold(change.key) for change in plan.changes if change not in changes}
    before = stored or Record(plan.child.identity)
    resting = plan.record and withdrawn(plan.record, before, dropped)
    return replace(
        plan,
        record=None if resting == before else resting,
        intent=withdrawn(plan.intent, before, dropped) if plan.intent and changes else None,
        changes=changes,
        failures=(*plan.failures, *failures),
    )
