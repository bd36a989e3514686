"""The grouped report for a pull request.

Whatever came from a cloud or a policy stands in a code span or a fenced block, the only places where Markdown sees no
markup and GitHub no mention, link or issue number. There are no tables, because a pipe ends a cell even in a code span.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tagfollow_cli.text import count, plain

from . import groups
from .fleet_report import FleetReport
from .groups import Group
from .rows import CHANGE_MARKS
from .table import HELD_TITLE, UNCHECKED_TITLE, census_sections, note_lines, total_line

MOST_BYTES = 59_000  # GitHub refuses a comment of over 65,536 characters, and a workflow may add some of its own
MOST_IN_A_SPAN = 1_500
MOST_ACCEPTED = 50
_FRAME = 400  # room for what stands around a section's entries: its heading, and what it left out
_WORST_FIRST = ("remove", "update", "add")


class _Entry(NamedTuple):
    text: str
    rows: int = 1

    @property
    def size(self) -> int:
        return len(self.text.encode()) + 1


class _Section(NamedTuple):
    title: str
    noun: str  # of its rows
    entries: list[_Entry]

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)


def markdown(report: FleetReport, apply: Sequence[str] = ()) -> str:
    head = [f"## tagfollow {'plan' if report.dry_run else 'result'}", f"**{total_line(report)}**"]
    if report.places:
        head.append(f"In {_code(', '.join(report.places))}.")
    return _document(head, _sections(report, apply))


def as_code(title: str, lead: str, sections: Iterable[tuple[str, list[str]]]) -> str:
    """A terminal's table, by sections with titles of our own. Indented code may be cut after any line."""
    blocks = [_Section(name, "line", [_Entry(f"    {line}") for line in lines]) for name, lines in sections]
    return _document([f"## {title}", _code(lead)], blocks)


def _document(head: list[str], sections: list[_Section]) -> str:
    sections = [section for section in sections if section.entries]
    room = MOST_BYTES - len("\n\n".join(head).encode()) - _FRAME * len(sections)
    shares = _shares(sections, room)
    return "\n\n".join([*head, *(_text(section, shares[section.title]) for section in sections)]) + "\n"


def _sections(report: FleetReport, apply: Sequence[str]) -> list[_Section]:
    """What is most in need of a reviewer comes first, and so is the last to be left out."""
    changes = sorted(groups.change_groups(report.changes), key=lambda group: _WORST_FIRST.index(group.kind))
    findings = groups.finding_groups(report.findings, apply, MOST_ACCEPTED)
    census = census_sections(report.census, report.changes, verbose=False) if report.census else []
    return [
        _Section(UNCHECKED_TITLE, "note", [_Entry(f"- {_code(why)}") for why in report.unchecked]),
        _Section("Failures", "failure", list(map(_item, groups.failure_groups(report.failures)))),
        _Section("Backups", "warning", list(map(_item, groups.warning_groups(report.warnings)))),
        _Section("Changes", "change", list(map(_change, changes))),
        _Section("Findings", "finding", list(map(_item, findings))),
        _Section(HELD_TITLE, "key", list(map(_item, groups.held_groups(report.held)))),
        _Section("Notes", "note", [_Entry(f"- {_code(note)}") for note in note_lines(report, verbose=False)]),
        *(_Section(title, "line", [_Entry(_fenced(lines, "text"), len(lines))]) for title, lines in census if lines),
    ]


def _shares(sections: list[_Section], room: int) -> dict[str, int]:
    """Small sections are whole, and the large ones divide the rest, so that none crowds another out."""
    shares = {}
    for done, section in enumerate(sorted(sections, key=lambda section: section.size)):
        shares[section.title] = min(section.size, room // (len(sections) - done))
        room -= shares[section.title]
    return shares


def _text(section: _Section, room: int) -> str:
    kept, left_out = [], 0
    for entry in section.entries:
        if left_out or entry.size > room:
            left_out += entry.rows
        else:
            kept.append(entry.text)
            room -= entry.size
    parts = [f"### {section.title}", "\n".join(kept)]
    if left_out:
        parts.append(f"**Left out for room: {count(left_out, section.noun)}.** `--format json` has everything.")
    return "\n\n".join(filter(None, parts))


def _change(group: Group) -> _Entry:
    mark, _ = CHANGE_MARKS[group.kind]
    return _Entry(f"- {_code(f'{mark} {group.title}')}: {group.extent}", group.size)


def _item(group: Group) -> _Entry:
    lines = [f"- {_code(f'{group.kind} {group.title}'.rstrip())}: {_code(group.extent)}"]
    for way in group.ways_out:
        lines.append(f"  - {_code(way.lead)}")
        lines += (f"    {line}" for line in _fenced(way.lines, way.language).split("\n"))
    if group.advice and not group.ways_out:
        lines.append(f"  - {_code(group.advice)}")
    return _Entry("\n".join(lines), group.size)


def _code(text: str) -> str:
    text = plain(text)
    shown, cut = text[:MOST_IN_A_SPAN], len(text) - MOST_IN_A_SPAN
    ticks = _ticks(shown, 1)
    pad = " " if shown.strip("` ") != shown or not shown else ""  # Markdown takes one space off each end
    return f"{ticks}{pad}{shown}{pad}{ticks}" + (f" ({count(cut, 'more character')} left out)" if cut > 0 else "")


def _fenced(lines: Iterable[str], language: str) -> str:
    body = "\n".join(lines)
    fence = _ticks(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
