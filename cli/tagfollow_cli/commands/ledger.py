"""`ledger copy`: move a ledger between a file and a cloud's store."""

from pathlib import Path
from typing import Any

import click

from tagfollow.errors import BadInput, CloudError
from tagfollow.report import Failure
from tagfollow_cli import clouds
from tagfollow_cli.fleet.connection import open_ledger, say_what_is_left_out
from tagfollow_cli.fleet.ledger_copy import copy, refuse_one_store_for_many
from tagfollow_cli.fleet.names import title
from tagfollow_cli.fleet.sqlite_ledger import SqliteLedger
from tagfollow_cli.text import plain

from . import options
from .exits import exit_with_failures
from .options import Options


@click.group()
def ledger() -> None:
    """Move the ledger, the record of which values tagfollow wrote."""


@ledger.command("copy")
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
@options.PLACES
def copy_ledger(source: str, destination: str, **given: Any) -> None:
    """Copy records, journal and pauses. Rows that TO already has are kept.

    FROM and TO are each dynamodb:TABLE, an Azure table's URL or a SQLite file.

    \b
    Example:
      tagfollow ledger copy trial.db dynamodb:tagfollow --region eu-west-1
    """
    if not (clouds.of_ledger(source) or Path(source).expanduser().is_file()):
        raise BadInput(f"{source}: No such file")
    failures: list[Failure] = []
    if cloud := clouds.of_ledger(source) or clouds.of_ledger(destination):
        chosen = list(Options(**given).scopes(cloud))
        scopes = [scope for scope in chosen if not isinstance(scope, Failure)]
        failures += [scope for scope in chosen if isinstance(scope, Failure)]
        refuse_one_store_for_many(cloud, scopes, source, destination)
        sources = []
        for scope in scopes:
            try:
                sources.append(open_ledger(scope, source))
                click.echo(plain(f"{title(scope)}: {copy(sources[-1], open_ledger(scope, destination))}"))
            except CloudError as error:
                failures.append(Failure.of(scope.label, error))
        say_what_is_left_out(sources)
    else:
        for name in SqliteLedger(source, "").scopes():
            click.echo(f"{name}: {copy(SqliteLedger(source, name), SqliteLedger(destination, name))}")
    exit_with_failures(failures)
