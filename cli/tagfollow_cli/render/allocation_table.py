"""The allocation report for a terminal, a pull request and a spreadsheet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from click import style, unstyle
from rich.cells import cell_len

from tagfollow_cli.text import count, plain, shown

from .allocation import Allocation, CauseShare, Share
from .allocation_text import amount_text, money_text, percent_text, spelling_text
from .markdown import as_code

MOST_LINES = 15
MOST_VMS = 5
UNALLOCATED = "(unallocated)"
COLUMNS = ("resource", "role", "parents", "place", "gib", "cost", "currency", "key", "now", "after", "cause", "detail")


class _Section(NamedTuple):
    title: str
    lines: list[str]


def table(report: Allocation, verbose: bool) -> Iterator[str]:
    yield style(plain(report.summary), bold=True)
    for title, lines in _sections(report, verbose):
        yield from ("", style(title, bold=True), *(f"  {line}" for line in lines))


def markdown(report: Allocation, verbose: bool) -> str:
    sections = [(title, list(map(unstyle, lines))) for title, lines in _sections(report, verbose)]
    return as_code("tagfollow report", report.summary, sections)


def sheet_rows(report: Allocation) -> Iterator[Iterable[object]]:
    yield COLUMNS
    currency = report.bill.currency if report.bill else None
    for row in report.rows:
        where = row.resource, row.role, row.parents, row.place
        cost = None if row.cost is None else Decimal(row.cost)
        yield *where, row.gib, cost, currency, report.key, row.now, row.after, row.cause, row.detail


def _sections(report: Allocation, verbose: bool) -> list[_Section]:
    """No title holds a user's text."""
    writer = _Writer(report, verbose)
    sections = [
        _Section("By value", writer.values()),
        _Section("What apply moves", writer.moves()),
        _Section("By place", writer.places()),
        _Section("What remains, by cause", [line for cause in report.causes for line in writer.cause(cause)]),
        _Section("Spellings", writer.spellings()),
        _Section("The bill", writer.bill()),
        _Section("Failures", writer.failures()),
        _Section("Notes", list(map(plain, report.notes))),
        _Section("Resources", writer.resources() if verbose else []),
    ]
    return [section for section in sections if section.lines]


def _value(value: str | None) -> str:
    return UNALLOCATED if value is None else f'"{value}"' if value == UNALLOCATED else shown(value)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the figures to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join((row[0] + gaps[0], *figures)).rstrip())
    return lines


class _Writer:
    def __init__(self, report: Allocation, verbose: bool) -> None:
        self._report, self._verbose = report, verbose
        self._currency = plain(report.bill.currency or "") if report.bill else None

    def values(self) -> list[str]:
        values = sorted(self._report.values, key=lambda share: share.value is not None)
        rows = [(_value(share.value), *self._part(share.now), *self._part(share.after)) for share in values]
        return self._grid(rows, "value", (shown(self._report.key), "now", "", "after", ""))

    def moves(self) -> list[str]:
        rows = [
            (f"{_value(move.now)} → {_value(move.after)}", *self._extent(move.amount)) for move in self._report.moves
        ]
        return self._grid(rows, "move")

    def places(self) -> list[str]:
        rows = [
            (self._place(each.place), *map(self._amount, (each.total, each.unallocated.now, each.unallocated.after)))
            for each in self._report.places
            if each.total.count
        ]
        return self._grid(rows, "place", ("", "total", "unallocated now", "after"))

    def cause(self, cause: CauseShare) -> list[str]:
        head = f"{style(plain(cause.cause), fg='cyan')}: {' on '.join(self._extent(cause.amount))}"
        if cause.unallocated.count < cause.amount.count:
            head += f", of which {self._amount(cause.unallocated)} is unallocated"
        vms = [(self._vm(each.vm), *self._extent(each.amount)) for each in cause.vms]
        lines = [plain(cause.meaning), *self._reasons(cause), plain(cause.remedy)]
        lines += (f"  {line}" for line in self._grid(vms, "VM", most=MOST_VMS))
        return [head, *(f"  {line}" for line in lines)]

    def spellings(self) -> list[str]:
        lines = self._grid([(spelling_text(each),) for each in self._report.spellings], "spelling")
        for block in self._report.policy_lines:
            lines += [f"{block.lead}:", *(f"  {line}" for line in block.lines)]
        return lines

    def bill(self) -> list[str]:
        if not (bill := self._report.bill):
            return []
        parts = {
            f"All lines of {count(len(bill.files), 'file')}": bill.total,
            "These resources": bill.matched,
            "Other disks and snapshots: deleted, or out of scope": bill.unmatched,
        }
        return _aligned([(name, money_text(cost, self._currency)) for name, cost in parts.items()])

    def failures(self) -> list[str]:
        rows = [(plain(f"{row.resource} ({row.code}): {row.message}"),) for row in self._report.failures]
        return self._grid(rows, "failure")

    def resources(self) -> list[str]:
        lines = []
        for row in self._report.rows:
            values = _value(row.now) + ("" if row.now == row.after else f" → {_value(row.after)}")
            cost = "" if row.cost is None else f", {money_text(row.cost, self._currency)}"
            cause = f" ({plain(row.cause)})" if row.cause else ""
            lines.append(f"{plain(row.resource)}: {row.role}, {row.gib:,} GiB{cost}, {values}{cause}")
        return lines

    def _reasons(self, cause: CauseShare) -> list[str]:
        """These two causes cover several reasons, and the remedy depends on which."""
        if cause.cause not in ("not-followed", "skipped"):
            return []
        reasons = Counter(row.detail or "" for row in self._report.rows if row.cause == cause.cause)
        return [f"  {count(number, 'resource')}: {plain(reason)}" for reason, number in reasons.most_common()]

    def _place(self, id: str) -> str:
        name = self._report.place_names.get(id)
        return plain(f"{name} ({id})" if name else id)

    def _vm(self, id: str) -> str:
        """With its `Name`, where the id does not hold its name."""
        name = self._report.vms[id].tags.get("Name")
        return plain(f"{id} ({name})" if name and not id.endswith(name.lower()) else id)

    def _amount(self, share: Share) -> str:
        return amount_text(share, self._currency)

    def _part(self, share: Share) -> tuple[str, str]:
        return self._amount(share), percent_text(share, self._report.total)

    def _extent(self, share: Share) -> tuple[str, str]:
        return self._amount(share), count(share.count, "resource")

    def _grid(
        self, rows: Sequence[Sequence[str]], noun: str, head: Sequence[str] = (), most: int = MOST_LINES
    ) -> list[str]:
        kept = rows if self._verbose else rows[:most]
        lines = _aligned([head, *kept] if head and kept else kept)
        hidden = len(rows) - len(kept)
        return [*lines, f"and {count(hidden, f'more {noun}')}; --verbose shows them"] if hidden else lines
