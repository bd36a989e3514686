"""How a command ends: 0 done, 1 something failed, 3 a check found what it was asked to look for."""

import sys
from typing import NoReturn

from tagfollow.report import Failure
from tagfollow_cli.render.fleet_report import FleetReport
from tagfollow_cli.render.output import Output
from tagfollow_cli.text import say


def exit_with_report(output: Output, report: FleetReport, *, waited: bool = True, found: bool = False) -> NoReturn:
    """Unsettled or unfinished work counts as a failure only if the command waited for it."""
    output.report(report)
    unfinished = waited and any(finding.kind == "unsettled" or finding.unfinished for finding in report.findings)
    stale = any(finding.kind == "stale" for finding in report.findings)
    if report.failures or unfinished or stale:
        sys.exit(1)
    sys.exit(3 if found else 0)


def exit_with_failures(failures: list[Failure]) -> NoReturn:
    for failure in failures:
        say(f"error: {failure.resource}: {failure.message} ({failure.code})")
    sys.exit(1 if failures else 0)
