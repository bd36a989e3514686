"""Show a progress bar for each place, if stderr is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from tagfollow.report import Report
from tagfollow_cli.text import plain

Advance = Callable[[int], None]
Bar = Callable[[str, Report, int | None], AbstractContextManager[Advance]]


class _ChangeCount:
    """Counts the changes at each redraw, so that the number grows while a batch is being written."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def __str__(self) -> str:
        return f"{len(self._report.changes):,} changes {'planned' if self._report.dry_run else 'made'}"


@contextmanager
def bars() -> Iterator[Bar]:
    """Yield a function that makes a bar from a title, a report and the number of resources, if that is known."""
    if not sys.stderr.isatty():
        yield lambda label, report, total: nullcontext(lambda children: None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    label_column = TextColumn("{task.description}", markup=False)
    counts = TextColumn("{task.completed:,} read, {task.fields[changes]}")
    columns = label_column, BarColumn(), counts, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:

        @contextmanager
        def bar(label: str, report: Report, total: int | None) -> Iterator[Advance]:
            task = progress.add_task(plain(label), total=total, changes=(changes := _ChangeCount(report)))
            try:
                yield lambda children: progress.advance(task, children)
            finally:
                progress.update(task, changes=str(changes))  # Its rows are about to move to the fleet's report.

        yield bar
