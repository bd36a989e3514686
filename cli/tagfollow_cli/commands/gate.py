"""`plan --check` and `--fail-on`: whether the plan holds what the caller asked to be stopped by."""

from collections.abc import Collection
from typing import get_args

from tagfollow.report import Failure, FindingKind
from tagfollow_cli.fleet.run import FleetRun
from tagfollow_cli.render.fleet_report import FleetReport

FAIL_ON = (*get_args(FindingKind), "held", "backup", "unmatched")
_NEED_BACKUP_RULES = ("backup", "held")
_UNCHECKED = "--fail-on {} cannot pass, because some backup rules could not be read. The report's first lines say why."


def judge(run: FleetRun, report: FleetReport, check: bool, fail_on: Collection[str]) -> bool:
    """A gate does not pass on what it could not see: a backup check that was not made joins the report's failures."""
    if blind := [kind for kind in _NEED_BACKUP_RULES if kind in fail_on]:
        places, message = sorted(scope.label for scope in run.unchecked), _UNCHECKED.format(blind[0])
        report.failures += [Failure(place, None, "backups-unchecked", message, place=place) for place in places]
    found: set[str] = {finding.kind for finding in report.findings}
    if report.held:
        found.add("held")
    if report.warnings:
        found.add("backup")
    if run.unmatched:
        found.add("unmatched")
    checks_nothing = any(setting.selects_nothing for setting in run.unmatched)
    return (check and (bool(report.changes) or checks_nothing)) or not found.isdisjoint(fail_on)
