"""The page of a plan, or of what a run did."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tagfollow.report import Change, Failure, Finding
from tagfollow_cli.render import groups
from tagfollow_cli.render.advice import BY_HAND, retire_line
from tagfollow_cli.render.fleet_report import Amount, FleetReport, KeyCoverage, PageFacts
from tagfollow_cli.render.groups import Group

from .plan_rows import ACTIONS, plan_table
from .render import render

Row = Change | Finding | Failure


class _Changes(NamedTuple):
    """Those of one action."""

    action: str
    label: str
    rows: list[Change]
    groups: list[Group]


class _Key(NamedTuple):
    coverage: KeyCoverage
    lacking_now: list[Row]
    lacking_after: list[Row]


class _Place(NamedTuple):
    id: str
    changes: list[Change]
    findings: list[Finding]
    failures: list[Failure]


def plan_page(report: FleetReport, apply: Sequence[str] = ()) -> str:
    """`apply` is the command that covers the same resources."""
    facts = report.page_facts or PageFacts()
    return render(
        "plan.html",
        report.run,
        report=report,
        table=plan_table(report, facts),
        actions=_by_action(report),
        findings=_advised_together(groups.finding_groups(report.findings, apply)),
        failures=groups.failure_groups(report.failures),
        warnings=groups.warning_groups(report.warnings),
        held=groups.held_groups(report.held),
        keys=_keys(report, facts),
        places=_by_place(report),
        amount_of=_amount_of,
        retire_line=retire_line,
        by_hand=BY_HAND,
    )


def _amount_of(rows: Iterable[Change]) -> Amount:
    """A resource with several changes counts once."""
    sizes = {row.resource: row.gib for row in rows}
    return Amount(len(sizes), sum(sizes.values()))


def _by_action(report: FleetReport) -> list[_Changes]:
    found = []
    for action in ACTIONS:
        rows = [change for change in report.changes if change.action == action.name]
        label = action.planned if report.dry_run else action.made
        found.append(_Changes(action.name, label, rows, groups.change_groups(rows)))
    return found


def _advised_together(found: list[Group]) -> list[list[Group]]:
    """Each block ends with the group that carries its advice, so that folding never parts them."""
    blocks: list[list[Group]] = []
    for group in found:
        if not blocks or blocks[-1][-1].advice:
            blocks.append([])
        blocks[-1].append(group)
    return blocks


def _keys(report: FleetReport, facts: PageFacts) -> list[_Key]:
    if not report.census:
        return []
    rows: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
    every: list[Row] = [*report.changes, *report.findings, *report.failures]
    for row in every:
        rows[row.resource, row.key].append(row)
    keys = []
    for coverage in report.census.coverage:
        gaps = facts.gaps.get(coverage.key, [])
        now = [row for gap in gaps for row in rows[gap.resource, gap.key]]
        after = [row for gap in gaps if gap.remains for row in rows[gap.resource, gap.key]]
        keys.append(_Key(coverage, now, after))
    return keys


def _by_place(report: FleetReport) -> list[_Place]:
    every: list[Row] = [*report.changes, *report.findings, *report.failures]
    ids = sorted({*report.places, *(row.place for row in every if row.place)})
    places = {id: _Place(id, [], [], []) for id in [*ids, ""]}
    for change in report.changes:
        places[change.place].changes.append(change)
    for finding in report.findings:
        places[finding.place].findings.append(finding)
    for failure in report.failures:
        places[failure.place].failures.append(failure)
    return sorted((places[id] for id in ids), key=lambda place: (not place.failures, -len(place.changes)))
