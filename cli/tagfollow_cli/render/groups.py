"""Like rows as one line, largest first, so that a large plan is a few decisions. The table and the page share them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeVar

from tagfollow.cloud.kinds import kind_of
from tagfollow.report import BackupWarning, Change, Failure, Finding, Held
from tagfollow_cli.text import count, plain, shown, shown_value

from .advice import BY_HAND, WayOut, accept, has_pattern, shell_line, take_over

T = TypeVar("T")
VALUES_PER_KEY = 5  # a key such as Name has a value for each VM; past this many they share a line
MOST_ACCEPTED = 12  # resources in an [[accept]] block
_URGENCY = {"stale": -1, "accepted": 1}  # other kinds of finding stand between these


class Group(NamedTuple):
    kind: str  # an action, a finding's kind, a failure's code, or a warning's effect
    title: str
    extent: str  # "412 OS disks, 51 TiB"
    rows: Sequence[Change | Finding | Failure | BackupWarning | Held]
    advice: str = ""  # one line
    ways_out: tuple[WayOut, ...] = ()  # the advice in full, where it is something to paste

    @property
    def size(self) -> int:
        return len(self.rows)


def size_text(gib: int) -> str:
    if gib < 1024:
        return f"{gib:,} GiB"
    return f"{gib / 1024:.1f} TiB" if gib < 10 * 1024 else f"{gib / 1024:,.0f} TiB"


def percent(part: int | Decimal, whole: int | Decimal) -> str:
    """Rounded down, so that 100% means all; and 0% means none."""
    return "<1%" if 0 < 100 * part < whole else f"{int(100 * part // whole)}%"


def change_text(change: Change) -> str:
    key = change.key
    if change.action == "update":
        return f"{shown(key)} {shown_value(key, change.before)} → {shown_value(key, change.after)}{_remark(change)}"
    return (
        f"{shown(key)} = {shown_value(key, change.before if change.after is None else change.after)}{_remark(change)}"
    )


def _remark(change: Change) -> str:
    """A refresh must not pass for a routine update, nor the halves of a move for a lost value and a new one."""
    if change.refresh:
        return " (overwrites what is probably Azure's creation-time copy)"
    if change.reason != "moved":
        return ""
    return " (moved to the right spelling)" if change.after is None else " (moved from another spelling)"


def finding_text(finding: Finding) -> str:
    key = finding.key
    if key is None:
        return ""
    if finding.kind == "required":
        return f"{shown(key)} is missing"
    instead = "" if finding.wanted is None else f", not {shown_value(key, finding.wanted)}"
    return f"{shown(key)} is {shown_value(key, finding.value)}{instead}"


def change_groups(changes: Iterable[Change]) -> list[Group]:
    groups = [
        Group(rows[0].action, title, _extent(rows), rows)
        for same_key in _split(changes, lambda change: (change.action, change.key, _remark(change)))
        for title, rows in _by_value(same_key, change_text)
    ]
    return _largest_first(groups)


def finding_groups(
    findings: Sequence[Finding], apply: Sequence[str] = (), most_accepted: int | None = MOST_ACCEPTED
) -> list[Group]:
    """The groups of one key stay together, and the last of them carries the advice.

    `apply` is the command that covers the same resources.
    """
    groups = []
    conflicting = {finding.key for finding in findings if finding.kind == "conflict" and finding.key}
    alike = _split(findings, lambda finding: (finding.kind, finding.key, finding.message))
    for same_key in sorted(alike, key=lambda rows: _URGENCY.get(rows[0].kind, 0)):
        first = same_key[0]
        groups += [Group(first.kind, title, _extent(rows), rows) for title, rows in _by_value(same_key, finding_text)]
        ways_out: tuple[WayOut, ...] = ()
        if first.kind != "conflict" or first.key is None:
            advice = first.message
        elif has_pattern(first.key):
            advice = f"to settle it, accept it in the policy or apply with {shell_line(['--take-over', first.key])}"
            resources = sorted({finding.resource for finding in same_key})
            ways_out = (take_over(first.key, apply, conflicting), accept(first.key, resources, most_accepted))
        else:
            advice = f"{BY_HAND} on {_some(same_key)}"
        groups[-1] = groups[-1]._replace(advice=plain(advice), ways_out=ways_out)
    return groups


def failure_groups(failures: Iterable[Failure]) -> list[Group]:
    return [
        Group(
            plain(rows[0].code),
            "" if rows[0].key is None else shown(rows[0].key),
            _some(rows),
            rows,
            plain(rows[0].message),
        )
        for rows in _split(failures, lambda failure: (failure.code, failure.key))
    ]


def warning_groups(warnings: Iterable[BackupWarning]) -> list[Group]:
    return [
        Group(rows[0].effect, plain(rows[0].rule), _some(rows), rows, plain(rows[0].message))
        for rows in _split(warnings, lambda warning: (warning.rule, warning.message))
    ]


def held_groups(held: Iterable[Held]) -> list[Group]:
    return [
        Group(row.key_class, shown(row.key), count(row.resources, "resource"), [row], plain(row.reason)) for row in held
    ]


def _split(rows: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    alike = defaultdict(list)
    for row in rows:
        alike[key(row)].append(row)
    return sorted(alike.values(), key=len, reverse=True)


Row = TypeVar("Row", Change, Finding)


def _by_value(rows: list[Row], title: Callable[[Row], str]) -> list[tuple[str, list[Row]]]:
    values = _split(rows, title)
    named = values if len(values) <= VALUES_PER_KEY + 1 else values[:VALUES_PER_KEY]
    parts = [(title(same[0]), same) for same in named]
    if rest := values[len(named) :]:
        remark = _remark(rows[0]) if isinstance(rows[0], Change) else ""
        parts.append(
            (f"{shown(rows[0].key)}, {len(rest):,} other values{remark}", [row for same in rest for row in same])
        )
    return parts


def _extent(rows: Sequence[Change | Finding]) -> str:
    roles = Counter(kind_of(row.role).noun for row in rows)
    gib = sum(row.gib for row in rows)
    return ", ".join([*(count(n, noun) for noun, n in roles.most_common()), *([size_text(gib)] if gib else [])])


def _some(rows: Sequence[Failure | Finding | BackupWarning]) -> str:
    """Every place that could not be read is named; of other resources, the first few."""
    names = list(dict.fromkeys(plain(row.resource) for row in rows))
    most = len(names) if all(row.resource == row.place for row in rows) else 3
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _largest_first(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-group.size, group.title))
