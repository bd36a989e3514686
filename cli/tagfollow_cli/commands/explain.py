"""`explain`: whose each tag of a resource is, and why."""

from typing import Any

import click

from tagfollow.analysis.explain import Explanation, explanations
from tagfollow.engine.context import Context
from tagfollow.provider import Place
from tagfollow_cli.fleet.connection import why_nothing_is_written
from tagfollow_cli.fleet.report import FleetReport, account_for
from tagfollow_cli.render.explain import lines
from tagfollow_cli.render.output import exit_with_failures
from tagfollow_cli.text import plain, say

from . import options
from .options import Options


@click.command()
@click.argument("resource_id")
@options.PLACES
@options.FOLLOW
@options.LEDGER
@options.POLICY
@options.formats()
def explain(resource_id: str, **given: Any) -> None:
    """Show who manages each tag of a resource, why, and which run changed it.

    Given a VM, it explains every resource that gets the VM's tags. A unique name, with --region or
    --subscription, or an Azure portal URL can replace the id.

    \b
    Example:
      tagfollow explain vol-0a1b2c3d4e5f60011 --region eu-west-1
    """
    chosen = Options(**given)
    found: list[Explanation] = []
    cloud = chosen.cloud_of(resource_id)
    id = chosen.resource(cloud, resource_id, "resource").id
    fleet = chosen.fleet(cloud, resource_id, writes=False)

    def explain_in(place: Place, context: Context, report: FleetReport) -> None:
        ledger_option = ["--ledger", chosen.ledger] if chosen.ledger else []
        pause = ["tagfollow", "pause", cloud.name, *place.arguments, *ledger_option]
        found.extend(explanations(context.following(chosen.roles), id, report, pause))
        report.notes += why_nothing_is_written(context.ledger)

    report = fleet.each(explain_in, dry_run=True)
    account_for(report, [id])
    if not (found or report.failures):
        say(f"{id} has no resources that the policy follows.")
    asked_first = sorted(found, key=lambda explanation: explanation.resource != id)
    text = [line for explanation in asked_first for line in lines(explanation)]
    text += (plain(f"note: {note}") for note in report.notes)
    chosen.output.show({"version": 1, "resources": found, "failures": report.failures, "notes": report.notes}, text, ())
    exit_with_failures(report.failures)
