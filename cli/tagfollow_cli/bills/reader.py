"""Read a whole bill from any number of files. Importing this module loads DuckDB."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from tagfollow.bills import Bill
from tagfollow.errors import BadInput
from tagfollow.provider import Provider

from .files import choose
from .sums import Sum, connect, sums_in


def read_bill(given: Sequence[Path], cloud: Provider) -> Bill:
    try:
        paths, notes = choose(given, cloud.bills)
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}") from None
    costs: dict[str, Decimal] = defaultdict(Decimal)
    currencies: dict[str, Path] = {}
    has_ids = False
    for path, sums in _read_each(paths, cloud):
        for each in sums:
            costs[each.resource] += each.cost
            has_ids = has_ids or each.is_named
            if each.currency:
                currencies.setdefault(each.currency, path)
        if len(currencies) > 1:
            found = " and ".join(f"{currency} in {file}" for currency, file in sorted(currencies.items()))
            raise BadInput(f"The bill has more than one currency: {found}. Make one report for each currency.")
    if not costs:
        raise BadInput(f"{paths[0]} has no lines below its header. Give --costs a period that has costs.")
    if not has_ids:
        raise BadInput(f"{paths[0]} has no resource ids: their column is empty. {cloud.bills.how_to_get_ids}")
    total = sum(costs.values(), Decimal(0))
    costs.pop("", None)
    return Bill(next(iter(currencies), None), total, dict(costs), paths, notes)


def _read_each(paths: list[Path], cloud: Provider) -> Iterator[tuple[Path, list[Sum]]]:
    """Yield each file's sums. The query runs on another thread, so this one can show progress and handle Ctrl-C."""
    sizes = [path.stat().st_size for path in paths]
    bar = Progress(console=Console(stderr=True, quiet=not sys.stderr.isatty()), transient=True, redirect_stdout=False)
    task, done = bar.add_task("Reading the bill", total=sum(sizes)), 0
    with connect() as database, ThreadPoolExecutor(1) as thread, bar:
        for path, size in zip(paths, sizes, strict=True):
            reading = thread.submit(sums_in, database, path, cloud)
            try:
                while wait([reading], timeout=0.1).not_done:
                    bar.update(task, completed=done + size * max(database.query_progress(), 0) / 100)
                sums = reading.result()
            except KeyboardInterrupt:
                database.interrupt()
                raise
            except (OSError, EOFError, zlib.error) as error:
                raise BadInput(f"{path} cannot be read: {error}. Check the file, or download it again.") from None
            yield path, sums
            done += size
