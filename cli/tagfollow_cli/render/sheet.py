"""The report as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from .fleet_report import FleetReport

COLUMNS = ("type", "kind", "place", "resource", "parents", "role", "gib", "key", "before", "after", "detail")
# All that a terminal acts on, but for tabs and line ends: controls, and the marks that reorder text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")


def sheet(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def report_rows(report: FleetReport) -> Iterator[Iterable[object]]:
    """For a finding, `before` is the value that stays and `after` the one that was wanted."""
    yield COLUMNS
    for c in report.changes:
        yield "change", c.action, c.place, c.resource, c.parents, c.role, c.gib, c.key, c.before, c.after, c.reason
    for f in report.findings:
        yield "finding", f.kind, f.place, f.resource, f.parents, f.role, f.gib, f.key, f.value, f.wanted, f.message
    for e in report.failures:
        yield "failure", e.code, e.place, e.resource, e.parents, None, None, e.key, None, None, e.message
    for w in report.warnings:
        yield "warning", w.effect, w.place, w.resource, None, None, None, w.keys, None, None, w.message
    for h in report.held:
        yield "held", h.key_class, None, None, None, None, None, h.key, None, None, h.reason


def _cell(value: object) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    if isinstance(value, Decimal):  # a credit must stay a number
        return f"{value:f}"
    text = "" if value is None else " ".join(value) if isinstance(value, tuple) else str(value)
    is_formula = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    text = _CONTROLS.sub(lambda control: json.dumps(control[0])[1:-1], text)
    return f"'{text}" if is_formula else text
