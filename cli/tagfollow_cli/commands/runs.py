"""`runs` lists the changes that the journal records."""

import re
import time
from itertools import chain
from typing import Any

import click
from msgspec.structs import astuple

from tagfollow.engine.context import Context
from tagfollow.errors import BadInput
from tagfollow.ledger.history import PastChange, Period, Run, RunList, confirmed_by_reading, past_changes
from tagfollow.provider import Place, Provider
from tagfollow.runtime.requests import moment
from tagfollow_cli.fleet.connection import say_what_is_left_out
from tagfollow_cli.fleet.report import FleetReport
from tagfollow_cli.render.output import exit_with_failures
from tagfollow_cli.render.runs import change_line, run_lines
from tagfollow_cli.text import plain

from . import options
from .options import Options

_UNITS = {"m": 60, "h": 3600, "d": 86400}


def period(run: str | None, since: str | None) -> Period:
    """Parse the RUN argument and --since, of which exactly one must be given."""
    if bool(run) == bool(since):
        raise BadInput("give a run's id or --since, one of the two; `tagfollow runs` lists the ids")
    if run and not re.fullmatch(r"\d{8}T\d{6}Z-[0-9a-f]+", run):
        raise BadInput(f"{run} is not a run's id; `tagfollow runs` lists them")
    if run:
        return Period(run)
    if ago := re.fullmatch(r"(\d{1,6})([mhd])", since or ""):
        return Period(since=time.time() - int(ago[1]) * _UNITS[ago[2]])
    try:
        return Period(since=moment(since))
    except BadInput:
        examples = "30m, 2h, 7d or 2026-03-04T09:15 (UTC unless it has an offset)"
        raise BadInput(f"--since {since} is not like {examples}") from None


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
    changes: list[PastChange] = []
    listed = RunList()

    def read(place: Place, context: Context, report: FleetReport) -> None:
        entries = confirmed_by_reading(context.cloud, context.ledger, when.entries(context.ledger))
        if run:
            changes.extend(past_changes(entries, place.label))
        else:
            listed.add(entries, place.label)

    fleet = chosen.ledgers(cloud)
    say_what_is_left_out(fleet.ledgers)
    report = fleet.each(read)
    names = report.place_names
    newest_first = listed.newest_first()
    rows: list[PastChange] | list[Run] = changes if run else newest_first
    lines = (f"{plain(row.resource)}  {change_line(row)}" for row in changes) if run else run_lines(newest_first, names)
    sheet = chain([(PastChange if run else Run).__struct_fields__], map(astuple, rows))
    data = {"version": 1, "changes" if run else "runs": rows, "failures": report.failures, "place_names": names}
    chosen.output.show(data, lines if rows else ["The journal has no such changes."], sheet)
    exit_with_failures(report.failures)
