"""`plan` and `apply`: show the drift, and end it."""

from typing import Any

import click

from tagfollow.provider import Provider
from tagfollow_cli.fleet import approval
from tagfollow_cli.fleet.plan_file import check_destination
from tagfollow_cli.fleet.run import FleetRun, following
from tagfollow_cli.render.output import exit_with_report

from . import gate, options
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
    type=click.Choice(gate.FAIL_ON),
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
    run = FleetRun(chosen.fleet(cloud, writes=False), selection, following(take_over, resume), "plan")
    report = run.plan(wait=check)
    if out is not None:
        save_plan(out, cloud, chosen, run, report, take_over, resume)
    exit_with_report(chosen.output, report, waited=check, found=gate.judge(run, report, check, fail_on))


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
    run = FleetRun(chosen.fleet(cloud, writes=True), selection, following(take_over, resume), "apply")
    exit_with_report(chosen.output, approval.carry_out(run, yes, chosen.output))
