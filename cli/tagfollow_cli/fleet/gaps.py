"""Which of its wanted tags a disk lacks."""

from tagfollow.model import TagRules
from tagfollow.planning.plan import Plan
from tagfollow.report import Change, Failure, Finding
from tagfollow_cli.render.fleet_report import Gap


def gaps_in(plan: Plan, rules: TagRules) -> dict[str, Gap]:
    """By folded key. Each gap has a row in the report: a value that the policy keeps without a word is no gap."""
    child, held = plan.child, plan.child.held(rules)
    rows: list[Change | Finding | Failure] = [*plan.changes, *plan.findings, *plan.failures]
    mentioned = {rules.fold(row.key): row.key for row in rows if row.key is not None}
    mended = mended_by(plan, rules)

    def is_right(folded: str) -> bool:
        return folded in held and held[folded][1] == plan.wanted[folded].value

    return {
        folded: Gap(child.id, key, child.size, remains=folded not in mended)
        for folded, key in mentioned.items()
        if folded in plan.wanted and not is_right(folded)
    }


def mended_by(plan: Plan, rules: TagRules) -> set[str]:
    """The folded keys that its changes put right. A value that moves to the right spelling may still be disputed."""
    wanted = {rules.fold(finding.key): finding.wanted for finding in plan.findings if finding.key is not None}
    after = {rules.fold(change.key): change.after for change in plan.changes}
    return {folded for folded, value in after.items() if wanted.get(folded, value) == value}
