"""`ledger copy` moves a ledger between a file and a cloud's table."""

import shlex
from pathlib import Path
from typing import Any

import click

from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger.copying import copy
from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow.ledger.store import Ledger
from tagfollow.provider import Place, Provider
from tagfollow.report import Failure
from tagfollow.text import count
from tagfollow_cli import clouds
from tagfollow_cli.fleet.connection import open_ledger, say_what_is_left_out
from tagfollow_cli.fleet.names import title
from tagfollow_cli.render.output import exit_with_failures
from tagfollow_cli.text import plain

from . import options
from .options import Options


@click.group()
def ledger() -> None:
    """Move the ledger, the record of which values tagfollow wrote."""


@ledger.command("copy")
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
@options.PLACES
def copy_ledger(source: str, destination: str, **given: Any) -> None:
    """Copy a ledger's records, journal and pauses. Rows that TO already has are kept.

    FROM and TO are each dynamodb:TABLE, an Azure table's URL or a SQLite file.

    \b
    Example:
      tagfollow ledger copy trial.db dynamodb:tagfollow --region eu-west-1
    """
    if not (clouds.of_ledger(source) or Path(source).expanduser().is_file()):
        raise BadInput(f"{source}: No such file")
    failures: list[Failure] = []
    if cloud := clouds.of_ledger(source) or clouds.of_ledger(destination):
        chosen = list(Options(**given).places(cloud))
        places = [place for place in chosen if not isinstance(place, Failure)]
        failures += [place for place in chosen if isinstance(place, Failure)]
        _refuse_one_store_for_many(cloud, places, source, destination)
        sources = []
        for place in places:
            try:
                sources.append(open_ledger(place, source))
                click.echo(plain(f"{title(place)}: {_copy(sources[-1], open_ledger(place, destination))}"))
            except CloudError as error:
                failures.append(Failure.of(place.label, error))
        say_what_is_left_out(sources)
    else:
        for name in SqliteLedger(source, "").places():
            click.echo(f"{name}: {_copy(SqliteLedger(source, name), SqliteLedger(destination, name))}")
    exit_with_failures(failures)


def _copy(source: Ledger, destination: Ledger) -> str:
    copied, kept = copy(source, destination)
    entries = count(copied["journal"], "journal entry", "journal entries")
    said = f"copied {count(copied['child'], 'record')} and {entries} to {destination.name}"
    return said + (f"; kept {count(kept, 'row')} that it already had" if kept else "")


def _refuse_one_store_for_many(cloud: Provider, places: list[Place], source: str, destination: str) -> None:
    """Refuse to use one table for several deployments, since each of them reads only its own."""
    stores = [name for name in (destination, source) if cloud.owns_ledger(name) and cloud.is_one_store(name)]
    if len(places) < 2 or not stores:
        return
    commands = []
    for place in places:
        if own := place.deployment():
            ends = (source, own.name) if stores[0] == destination else (own.name, destination)
            commands.append(shlex.join(["tagfollow", "ledger", "copy", *ends, *place.arguments]))
    if commands:
        problem = f"{stores[0]} is one table, and each deployment has its own. Copy one place at a time:"
        raise BadInput("\n  ".join([problem, *commands]))
