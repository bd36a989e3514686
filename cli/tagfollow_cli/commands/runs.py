"""`runs`: what the journal says was changed."""

from itertools import chain
from typing import Any

import click
from msgspec.structs import astuple

from tagfollow.engine.context import Context
from tagfollow.provider import Provider, Scope
from tagfollow_cli.fleet.connection import say_what_is_left_out
from tagfollow_cli.fleet.unconfirmed import confirmed_by_reading
from tagfollow_cli.render.fleet_report import FleetReport
from tagfollow_cli.render.runs import Run, RunList, Step, period, steps
from tagfollow_cli.text import plain

from . import options
from .exits import exit_with_failures
from .options import Options


@click.command()
@options.CLOUD
@click.argument("run", required=False)
@click.option("--since", metavar="TIME", help="30m, 2h, 7d or an ISO time.  [default: 7d]")
@options.PLACES
@options.LEDGER
@options.formats("csv")
def runs(cloud: Provider, run: str | None, since: str | None, **given: Any) -> None:
    """List recent runs that changed tags, or every change of one RUN.

    \b
    Example:
      tagfollow runs aws --since 24h
    """
    chosen, when = Options(**given), period(run, since or (None if run else "7d"))
    changes: list[Step] = []
    listed = RunList()

    def read(scope: Scope, context: Context, report: FleetReport) -> None:
        entries = confirmed_by_reading(context, when.entries(context.ledger))
        if run:
            changes.extend(steps(entries, scope.label))
        else:
            listed.add(entries, scope.label)

    fleet = chosen.ledgers(cloud)
    say_what_is_left_out(fleet.ledgers)
    report = fleet.each(read)
    names = report.place_names
    rows: list[Step] | list[Run] = changes if run else listed.newest_first()
    lines = (f"{plain(row.resource)}  {row.text()}" if isinstance(row, Step) else row.text(names) for row in rows)
    sheet = chain([(Step if run else Run).__struct_fields__], map(astuple, rows))
    data = {"version": 1, "changes" if run else "runs": rows, "failures": report.failures, "place_names": names}
    chosen.output.show(data, lines if rows else ["The journal has no such changes."], sheet)
    exit_with_failures(report.failures)
