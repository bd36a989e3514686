"""Every row of a plan or a result, as the page's table holds it."""

from collections.abc import Iterator
from typing import NamedTuple

from tagfollow.policy.key_classes import masked
from tagfollow.report import Change, Failure, Finding
from tagfollow_cli.render.fleet_report import FleetReport, PageFacts
from tagfollow_cli.text import shown

from .row_table import Cell, Column, RowTable, size_cell, tag_cell


class Action(NamedTuple):
    name: str
    planned: str
    made: str


# What loses a value stands first.
ACTIONS = (
    Action("update", "Would overwrite", "Overwritten"),
    Action("remove", "Would remove", "Removed"),
    Action("add", "Would add", "Added"),
)
_REASONS = {  # as planned, and as made
    "missing": ("It is missing, and would be added.", "It was missing."),
    "followed": ("It would follow the wanted value.", "It followed the wanted value."),
    "restored": ("Something took it off; it would be put back.", "Something took it off; it was put back."),
    "taken": ("Its own value would be overwritten.", "Its own value was overwritten."),
    "moved": ("The value would move to the right spelling of its key.", "The value moved to the right spelling."),
    "unwanted": ("Nothing wants it, so it would be removed.", "Nothing wanted it any more."),
    "retired": ("The policy retires it, so it would be removed.", "The policy retired it."),
    "mirrored": ("Its VM lacks it, so it would be removed.", "Its VM lacks it, and the policy mirrors the VM."),
    "undone": ("An earlier change would be undone.", "An earlier change was undone."),
    "released": ("It would be released.", "It was released."),
}
_REFRESH = (
    "What is probably Azure's creation-time copy would be overwritten.",
    "What was probably Azure's creation-time copy was overwritten.",
)


def plan_table(report: FleetReport, facts: PageFacts) -> RowTable:
    columns = [
        Column("kind", "Kind", "kind"),
        Column("resource", "Resource", "id"),
        Column("vm", "VM", "id"),
        Column("key", "Key"),
        Column("found", "Found"),
        Column("wanted", "Wanted"),
        Column("gib", "GiB", "number"),
        Column("place", "Place", "id"),
        Column("detail", "Detail", "prose"),
    ]
    with_vms: list[Change | Finding | Failure] = [*report.changes, *report.findings, *report.failures]
    named = {vm for row in with_vms for vm in row.parents}
    vm_tags = {vm: tags for vm, tags in facts.vm_tags.items() if vm in named}
    return RowTable(columns, _rows(report, facts), vm_tags, report.place_names)


def _rows(report: FleetReport, facts: PageFacts) -> Iterator[tuple[object, list[Cell]]]:
    # A failure states no size and a warning no VM either, so those come from what else is known of the resource.
    changed = {change.resource: change for change in report.changes}
    sizes = {gap.resource: gap.gib for gaps in facts.gaps.values() for gap in gaps}
    sizes |= {finding.resource: finding.gib for finding in report.findings}
    sizes |= {change.resource: change.gib for change in report.changes}

    def cells(
        kind: str, resource: str, vms: tuple[str, ...], tag: tuple[Cell, Cell, Cell], place: str, detail: str
    ) -> list[Cell]:
        return [kind, resource, vms, *tag, size_cell(sizes.get(resource, 0)), place, detail]

    for failure in report.failures:
        tag, detail = _tag(failure.key, None, None), f"{failure.code}: {failure.message}"
        yield failure, cells("failure", failure.resource, failure.parents, tag, failure.place, detail)
    for change in (change for action in ACTIONS for change in report.changes if change.action == action.name):
        tag, detail = _tag(change.key, change.before, change.after), _reason(change, report.dry_run)
        yield change, cells(change.action, change.resource, change.parents, tag, change.place, detail)
    for finding in report.findings:
        tag = _tag(finding.key, finding.value, finding.wanted)
        yield finding, cells(finding.kind, finding.resource, finding.parents, tag, finding.place, finding.message)
    for warning in report.warnings:
        vms = changed[warning.resource].parents if warning.resource in changed else ()
        tag, detail = (tuple(map(shown, warning.keys)), "", ""), f"{warning.effect} {warning.rule}"
        yield warning, cells("backup", warning.resource, vms, tag, warning.place, detail)


def _tag(key: str | None, found: str | None, wanted: str | None) -> tuple[Cell, Cell, Cell]:
    return tag_cell(key), tag_cell(masked(key, found)), tag_cell(masked(key, wanted))


def _reason(change: Change, is_planned: bool) -> str:
    known = _REFRESH if change.refresh else _REASONS.get(change.reason)
    planned, made = known or (f"Reason: {change.reason}.",) * 2
    return planned if is_planned else made
