"""What the planner's findings say."""

from tagfollow.model import Child, TagRules
from tagfollow.policy.tables import Accept
from tagfollow.report import Finding, FindingKind
from tagfollow.text import hcl_string

from .plan import UNSETTLED
from .verdicts import Key

UNDONE = "This change was undone. Run `apply --resume` to have the key follow again."


def accepted(child: Child, entry: Accept, name: str, has: str | None, want: str | None) -> Finding:
    until = f" until {entry.until}" if entry.until else ""
    return Finding.of(child, "accepted", f"Accepted{until}: {entry.reason}", name, has, want)


def required(child: Child, key: str) -> Finding:
    message = (
        "The policy requires this key, and it will not have it. "
        "Tag its VM, give the key a default, or name it if it is held back."
    )
    return Finding.of(child, "required", message, key)


def of_key(child: Child, key: Key, kind: FindingKind, is_written: bool, rules: TagRules) -> Finding:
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
    return Finding.of(child, kind, message, key.name, key.has, key.want)


def _contested(child: Child, key: Key, rules: TagRules) -> str:
    attribute = rules.terraform.get(child.role or "", "tags")
    enforced = f"If it is {rules.enforcer}, `protect` the key or exempt the resource from that rule. "
    return (
        "Something else manages its tags and keeps taking ours off. If that is Terraform, add "
        f"`lifecycle {{ ignore_changes = [{attribute}[{hcl_string(key.name)}]] }}` to the resource that owns them; "
        "`tagfollow check-terraform` finds that resource and the exact line. "
        f"{enforced if rules.enforcer else ''}Then run `apply --resume`."
    )
