"""`plan` and `apply`: show the drift, and end it."""

from collections.abc import Collection
from typing import Any, get_args

import click

from tagfollow.analysis.policy_checks import Unmatched
from tagfollow.provider import Provider
from tagfollow.report import Failure, FindingKind
from tagfollow_cli.fleet import approval
from tagfollow_cli.fleet.plan_file import check_destination
from tagfollow_cli.fleet.report import FleetReport
from tagfollow_cli.fleet.run import Job, plan_with_coverage
from tagfollow_cli.render.output import exit_with_report

from . import options
from .options import Options
from .saved_plans import apply_plan, save_plan


@click.command()
@options.FLEET
@options.TAKING
@click.option("--out", metavar="FILE", help="Also save the plan, for review and `apply --plan`.")
@click.option("--check", is_flag=True, help="Exit 3 if there are changes, or if the policy selects nothing.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice((*get_args(FindingKind), "held", "backup", "unmatched")),
    help="Exit 3 on a finding of this kind, a held key, a backup warning or an unmatched setting. Repeatable.",
)
def plan(
    cloud: Provider,
    take_over: tuple[str, ...],
    resume: bool,
    out: str | None,
    check: bool,
    fail_on: tuple[str, ...],
    **given: Any,
) -> None:
    """Show the tag changes that `apply` would make. It changes nothing, and needs no deployment.

    \b
    Examples:
      tagfollow plan aws --all-regions
      tagfollow plan azure --all-subscriptions --format html > drift.html
      tagfollow plan aws --out plan.json --format markdown > comment.md
      tagfollow plan aws --check --fail-on contested
    """
    chosen = Options(**given)
    selection = chosen.selection(cloud)
    if out is not None:
        check_destination(out)
    job = Job(chosen.fleet(cloud, writes=False), selection, "plan", take_over=take_over, resume=resume)
    report, unmatched = plan_with_coverage(job, wait=check or out is not None)
    if out is not None:
        save_plan(out, cloud, chosen, job, report)
    report.failures += _unchecked_backups(report, fail_on)
    exit_with_report(chosen.output, report, waited=check, found=_fails_check(report, unmatched, check, fail_on))


@click.command()
@options.FLEET
@options.TAKING
@click.option("--plan", "saved", metavar="FILE", help="Make only the changes that `plan --out` saved, without asking.")
@options.YES
def apply(
    cloud: Provider, take_over: tuple[str, ...], resume: bool, saved: str | None, yes: bool, **given: Any
) -> None:
    """Show the plan, ask for approval, and make the changes.

    It also records the tags that already match, so that later changes to the VM reach them. After Ctrl-C, run it again.

    \b
    Examples:
      tagfollow apply aws --region eu-west-1
      tagfollow apply azure --resource-group rg-shop --take-over CostCenter
      tagfollow apply aws --plan plan.json
    """
    chosen = Options(**given)
    if saved is not None:
        exit_with_report(chosen.output, apply_plan(saved, cloud, chosen, take_over, resume))
    selection = chosen.selection(cloud)
    approval.need_approval(yes)
    job = Job(chosen.fleet(cloud, writes=True), selection, "apply", take_over=take_over, resume=resume)
    exit_with_report(chosen.output, approval.carry_out(job, yes, chosen.output))


def _fails_check(report: FleetReport, unmatched: list[Unmatched], check: bool, fail_on: Collection[str]) -> bool:
    """Return whether the plan has what `--check` or `--fail-on` asks to be stopped by."""
    others = {"held": report.held, "backup": report.warnings, "unmatched": unmatched}
    found = {*(finding.kind for finding in report.findings), *(kind for kind, rows in others.items() if rows)}
    checks_nothing = any(setting.selects_nothing for setting in unmatched)
    return (check and (bool(report.changes) or checks_nothing)) or not found.isdisjoint(fail_on)


def _unchecked_backups(report: FleetReport, fail_on: Collection[str]) -> list[Failure]:
    """Return a failure for each place whose backup rules `--fail-on` needs and could not read."""
    if not (kinds := [kind for kind in ("backup", "held") if kind in fail_on]):
        return []
    message = (
        f"--fail-on {kinds[0]} cannot pass, because some backup rules could not be read. "
        "The report's first lines say why."
    )
    places = (place for place in report.places if any(why.startswith(f"{place}: ") for why in report.unchecked))
    return [Failure(place, None, "backups-unchecked", message, place=place) for place in places]
