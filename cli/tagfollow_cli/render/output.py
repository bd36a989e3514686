"""Results on stdout, in the format that was asked for."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import click
import msgspec

from tagfollow.batches import batches
from tagfollow_cli.text import say

from .fleet_report import FleetReport
from .markdown import markdown
from .sheet import report_rows, sheet
from .table import table

Document = msgspec.Struct | Mapping[str, object]


class Output(NamedTuple):
    format: str
    verbose: bool = False
    apply: tuple[str, ...] = ()  # the `apply` command for the same scope, on which advice builds

    def report(self, report: FleetReport) -> None:
        if self.format == "html":
            from .page.plan import plan_page

            click.echo(plan_page(report, self.apply).encode(), nl=False)
        elif self.format == "markdown":
            click.echo(markdown(report, self.apply).encode(), nl=False)
        else:
            self.show(report, table(report, self.verbose, self.apply), report_rows(report))
        if self.format != "table":
            for note in report.notes:
                say(note)

    def show(self, data: Document, lines: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
        """Only the form that is needed is ever iterated. Files are UTF-8 whatever the terminal's encoding."""
        if self.format == "json":
            for piece in _json_pieces(data):
                click.echo(piece, nl=False)
        elif self.format == "csv":
            click.echo(sheet(rows).encode(), nl=False)
        else:
            for some in batches(lines, 5000):
                click.echo("\n".join(some))


def _json_pieces(document: Document) -> Iterator[bytes]:
    """Lists go out a few thousand rows at a time: as one text, a large plan would double the memory needed."""
    encode = msgspec.json.encode
    fields = msgspec.structs.asdict(document) if isinstance(document, msgspec.Struct) else document
    for number, (name, value) in enumerate(field for field in fields.items() if field[1] is not msgspec.UNSET):
        yield (b"," if number else b"{") + encode(name) + b":"
        if isinstance(value, list) and value:
            for part, rows in enumerate(batches(value, 5000)):
                yield (b"," if part else b"[") + encode(rows)[1:-1]
            yield b"]"
        else:
            yield encode(value)
    yield b"}\n"
