"""What became of approved changes that a run did not make."""

from collections.abc import Iterable

from tagfollow.cloud.pace import batches
from tagfollow.cloud.protocol import Cloud
from tagfollow.report import Change, Finding, Report

MOVED = "This change was approved, but a fresh plan no longer has it, so it was not made. Plan again."
GONE = "This change was approved, but its resource no longer exists."
LEFT_OUT = "This change was approved, but these options and credentials do not reach its place."


def account_for_approved(cloud: Cloud, approved: Iterable[Change], report: Report) -> None:
    """One that failed is reported already, and one whose value is in place is done. Any other is stale."""
    made = {change.identity for change in report.changes}
    failed = {(failure.resource, failure.key) for failure in report.failures}
    unmade = [
        change
        for change in approved
        if change.identity not in made and failed.isdisjoint([(change.resource, change.key), (change.resource, None)])
    ]
    for changes in batches(unmade, 1000):
        seen = cloud.fetch({change.resource for change in changes})
        report.failures += seen.failures
        held, missing = {child.id: child.held(cloud.rules) for child in seen.children}, set(seen.missing)
        for change in changes:
            if change.resource in missing:
                report.findings.append(stale(change, GONE))
            elif change.resource in held:
                _, value = held[change.resource].get(cloud.rules.fold(change.key), (change.key, None))
                if value != change.after:
                    report.findings.append(stale(change, MOVED, value))


def stale(change: Change, message: str, value: str | None = None) -> Finding:
    where = change.resource, change.parents, change.key
    return Finding(*where, "stale", message, value, change.after, change.role, change.gib, change.place)
