"""Render the allocation report as an HTML page."""

from decimal import Decimal
from functools import partial
from typing import NamedTuple

from tagfollow.analysis.allocation.report import Allocation, Money, ResourceRow, Share, Vm, money
from tagfollow.cloud.kinds import kind_of
from tagfollow.text import count
from tagfollow_cli.render.allocation import (
    amount_text,
    magnitude,
    money_text,
    percent_text,
    rows_by_reason,
    spelling_text,
)
from tagfollow_cli.render.groups import failure_groups
from tagfollow_cli.text import size_text

from .document import Cell, Column, RowTable, render, size_cell, tag_cell

UNALLOCATED = "unallocated"
MOST_LINES = 500  # A key such as Name has a value for each VM, and a browser is slow to lay out that many bars.


class _Measure:
    """Sums and formats shares in money if there is a bill, and otherwise in GiB."""

    def __init__(self, report: Allocation) -> None:
        self.priced = report.bill is not None
        self.currency = (report.bill.currency if report.bill else None) or ""

    def sum(self, rows: list[ResourceRow]) -> Share:
        return Share.of(rows, priced=self.priced)

    def text(self, share: Share) -> str:
        return amount_text(share, self.currency)

    def money(self, amount: Money) -> str:
        return money_text(amount, self.currency)

    def difference(self, before: Share, after: Share) -> str:
        if not (step := magnitude(after) - magnitude(before)):
            return ""
        size = Share(0, abs(after.gib - before.gib), money(abs(step)) if self.priced else None)
        return ("+" if step > 0 else "−") + self.text(size)

    def extent(self, share: Share) -> str:
        """Return the figures that `text` leaves out."""
        return count(share.count, "resource") + (f", {size_text(share.gib)}" if self.priced else "")


class _Others(NamedTuple):
    """The values or moves beyond `MOST_LINES`, which share one line."""

    number: int
    rows: list[ResourceRow]


def allocation_page(report: Allocation) -> str:
    measure, bill = _Measure(report), report.bill
    values = sorted(report.values, key=lambda share: share.value is not None)
    moved = [row for row in report.rows if row.now != row.after]
    other_values = {share.value for share in values[MOST_LINES:]}
    others_now = _Others(len(other_values), [row for row in report.rows if row.now in other_values])
    others_after = _Others(len(other_values), [row for row in report.rows if row.after in other_values])
    bars = [part for share in values[:MOST_LINES] for part in (share.now, share.after)]
    bars += [measure.sum(others_now.rows), measure.sum(others_after.rows)]
    other_moves = {(move.now, move.after) for move in report.moves[MOST_LINES:]}
    return render(
        "allocation.html",
        report.run,
        report=report,
        measure=measure,
        table=_table(report, measure),
        values=values[:MOST_LINES],
        others_now=others_now,
        others_after=others_after,
        longest_bar=max(map(magnitude, bars)),
        moved=moved,
        moves=report.moves[:MOST_LINES],
        other_moves=_Others(len(other_moves), [row for row in moved if (row.now, row.after) in other_moves]),
        reasons=partial(_reasons, report, measure),
        rest_of_bill=bill and money(Decimal(bill.total) - Decimal(bill.matched) - Decimal(bill.unmatched)),
        vm_name=partial(_vm_name, report),
        failures=failure_groups(report.failures),
        spellings=list(map(spelling_text, report.spellings)),
        cell=tag_cell,
        magnitude=magnitude,
        percent_text=percent_text,
    )


def _reasons(report: Allocation, measure: _Measure, cause: str) -> list[tuple[str, Share]]:
    shares = ((reason, measure.sum(rows)) for reason, rows in rows_by_reason(report, cause).items())
    return sorted(shares, key=lambda reason: reason[1].weight, reverse=True)


def _vm_name(report: Allocation, id: str) -> str:
    """Return a VM's name or, where the cloud gives it only an id, its `Name` tag."""
    vm = report.vms.get(id, Vm(id, {}))
    return vm.name if vm.name not in ("", id) else vm.tags.get("Name") or id


def _table(report: Allocation, measure: _Measure) -> RowTable:
    cost = [Column("cost", f"Cost {measure.currency}".rstrip(), "money", unit=measure.currency)]
    columns = [
        Column("resource", "Resource", "id"),
        Column("kind", "Kind"),
        Column("vm", "VM", "id"),
        Column("now", "Now", empty=UNALLOCATED),
        Column("after", "After apply", empty=UNALLOCATED),
        Column("gib", "GiB", "number"),
        *(cost if measure.priced else []),
        Column("place", "Place", "id"),
        Column("cause", "Cause"),
        Column("detail", "Detail", "prose"),
    ]

    def cells(row: ResourceRow) -> list[Cell]:
        kind = "disk" if row.role == "disk" else kind_of(row.role).noun
        amounts = [size_cell(row.gib), *([row.cost or "0"] if measure.priced else [])]
        values = [tag_cell(row.now), tag_cell(row.after)]
        return [row.resource, kind, row.parents, *values, *amounts, row.place, row.cause or "", row.detail or ""]

    largest_first = sorted(report.rows, key=lambda row: (Decimal(row.cost or 0), row.gib), reverse=True)
    vm_tags = {id: vm.tags for id, vm in report.vms.items()}
    return RowTable(columns, ((row, cells(row)) for row in largest_first), vm_tags, report.place_names)
