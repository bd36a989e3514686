"""The question that `apply`, `undo` and `release` ask before they write."""

import sys

import click

from tagfollow.errors import BadInput
from tagfollow_cli.render.fleet_report import FleetReport
from tagfollow_cli.render.output import Output
from tagfollow_cli.render.table import table

from .run import FleetRun


def need_approval(yes: bool) -> None:
    if not (yes or sys.stdin.isatty()):
        raise BadInput("there is no terminal on which to ask; look at the plan, then add --yes")


def carry_out(run: FleetRun, yes: bool, output: Output) -> FleetReport:
    """Show the plan, ask, and make what was shown and no more. With `yes`, or nothing to change, one read serves."""
    if yes:
        return run.write()
    preview = run.preview()
    if preview.paused or run.fleet.halt():
        return preview
    if not preview.changes:
        preview.failures += run.record()
        preview.dry_run = False
        return preview
    click.echo("\n".join(table(preview, output.verbose, output.apply)), err=True)
    click.confirm("\nMake these changes?", abort=True, err=True)
    shown = {scope: [row for row in preview.changes if row.place == scope.label] for scope in run.fleet.contexts}
    return run.write(shown)
