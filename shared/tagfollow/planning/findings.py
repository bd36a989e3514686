"""The planner's findings and their messages."""

from collections.abc import Iterable

from tagfollow.model import Child, TagRules
from tagfollow.policy.tables import Accept
from tagfollow.report import Finding, FindingKind
from tagfollow.text import hcl_string

from .decisions import KeyState
from .options import PlanOptions
from .plan import Plan

UNSETTLED = "A recent write may not show in reads yet. Run the command again after the settle time."
IN_FLIGHT = "A write to it may still be on its way, so no value moves to another spelling for up to two hours."
UNDONE = "This change was undone. Run `apply --resume` to have the key follow again."
_REQUIRED = (
    "The policy requires this key, and it will not have it. "
    "Tag its VM, give the key a default, or name it if it is held back."
)


def first_of_each(found: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep one finding of each kind for each key."""
    first: dict[tuple[str | None, str], Finding] = {}
    for finding in found:
        first.setdefault((finding.key, finding.kind), finding)
    return tuple(first.values())


def accepted(child: Child, entry: Accept, name: str, present: str | None, desired: str | None) -> Finding:
    until = f" until {entry.until}" if entry.until else ""
    return Finding.of(child, "accepted", f"Accepted{until}: {entry.reason}", name, present, desired)


def awaits_match(child: Child, key: str) -> Finding:
    message = "These changes decide whether a pin's filter matches, and the pin cannot change with them. Run again."
    return Finding.of(child, "skipped", message, key).as_unfinished()


def unmet_requirements(plan: Plan, options: PlanOptions) -> list[Finding]:
    """Return a finding for each key of `require` that the resource will not have after the plan."""
    child, fold = plan.child, options.rules.fold
    explained = (row.key for row in plan.findings if row.key and row.kind in ("accepted", "unsettled"))
    covered = {*map(fold, plan.tags_after()), *map(fold, explained)}
    return [
        accepted(child, accept, key, None, None)
        if (accept := options.acceptance(child, key))
        else Finding.of(child, "required", _REQUIRED, key)
        for key in map(options.right_key, options.policy.require)
        if fold(key) not in covered
    ]


def of_key(child: Child, key: KeyState, kind: FindingKind, is_written: bool, rules: TagRules) -> Finding:
    if kind == "unsettled":
        message = UNSETTLED
    elif kind == "conflict" and "*" in key.name:
        message = "It has a value of its own, which is kept. No pattern can name a key that holds *: edit it by hand."
    elif kind == "conflict" and key.refreshable:
        message = (
            "It has another value, which is kept. That may be the copy that was made when the disk was created: "
            "`refresh_data_disks = true` replaces such copies, once."
        )
    elif kind == "conflict":
        message = "It has a value of its own, which is kept. Use `apply --take-over` or `enforce` to replace it."
    elif key.undone and not is_written:
        message = UNDONE
    else:
        message = _contested(child, key, rules)
    return Finding.of(child, kind, message, key.name, key.present, key.desired)


def _contested(child: Child, key: KeyState, rules: TagRules) -> str:
    attribute = rules.terraform.get(child.role or "", "tags")
    enforced = f"If it is {rules.enforcer}, `protect` the key or exempt the resource from that rule. "
    return (
        "Something else manages its tags and keeps removing ours. If that is Terraform, add "
        f"`lifecycle {{ ignore_changes = [{attribute}[{hcl_string(key.name)}]] }}` to the resource that owns them; "
        "`tagfollow check-terraform` finds that resource and the exact line. "
        f"{enforced if rules.enforcer else ''}Then run `apply --resume`."
    )
