"""Accounts for approved changes that a run did not make."""

from collections.abc import Collection, Iterable

from tagfollow.cloud.pace import batches
from tagfollow.cloud.protocol import Cloud
from tagfollow.model import Child, Parent
from tagfollow.report import Change, Finding, Report

_NO_LONGER_PLANNED = "This change was approved, but a fresh plan no longer has it, so it was not made. Plan again."


def account_for_approved(cloud: Cloud, approved: Iterable[Change], report: Report) -> None:
    """Report each approved change that was neither made nor refused.

    Its resource is `missing` if it has been deleted, or is being deleted with its VM. The change is done if its value
    is in place, and otherwise it is stale.
    """
    made = {change.identity for change in report.changes}
    failed = {(failure.resource, failure.key) for failure in report.failures}
    unmade = [
        change
        for change in approved
        if change.identity not in made and failed.isdisjoint([(change.resource, change.key), (change.resource, None)])
    ]
    for changes in batches(unmade, 1000):
        seen = cloud.fetch({change.resource for change in changes})
        gone = {*seen.missing, *_leaving_with_their_vms(cloud, seen.children)}
        report.failures += seen.failures
        report.missing += sorted(gone)
        tags = {child.id: child.by_key(cloud.rules) for child in seen.children if child.id not in gone}
        for change in (change for change in changes if change.resource in tags):
            _, value = tags[change.resource].get(cloud.rules.fold(change.key), (change.key, None))
            if value != change.after:
                report.findings.append(stale(change, _NO_LONGER_PLANNED, value))


def stale(change: Change, message: str, value: str | None = None) -> Finding:
    where = change.resource, change.parents, change.key
    return Finding(*where, "stale", message, value, change.after, change.role, change.gib, change.place)


def _leaving_with_their_vms(cloud: Cloud, children: Collection[Child]) -> list[str]:
    ids = {vm for child in children for vm in child.holders}
    vms = cloud.parents(ids) if ids else {}
    leaving = {id for id, vm in vms.items() if isinstance(vm, Parent) and vm.leaving}
    return [child.id for child in children if child.holders and leaving.issuperset(child.holders)]
