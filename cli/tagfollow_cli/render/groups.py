"""Group similar rows into one line each, largest first, so that a large plan can be reviewed as a few decisions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from tagfollow.cloud.kinds import kind_of
from tagfollow.policy.patterns import has_pattern
from tagfollow.report import BackupWarning, Change, Failure, Finding, Held
from tagfollow.text import count
from tagfollow_cli.text import listed, plain, shown, shown_value, size_text

from .advice import BY_HAND, Fix, accept, shell_line, take_over

T = TypeVar("T")
VALUES_PER_KEY = 5  # A key such as Name has a value for each VM, so further values share a line.
MOST_ACCEPTED = 12  # resources in an [[accept]] block
_URGENCY = {"stale": -1, "accepted": 1}  # Other kinds of finding sort between these.


class Group(NamedTuple):
    kind: str  # an action, a finding's kind, a failure's code, or a warning's effect
    title: str
    extent: str  # "412 OS disks, 51 TiB"
    rows: Sequence[Change | Finding | Failure | BackupWarning | Held]
    advice: str = ""  # one line
    fixes: tuple[Fix, ...] = ()  # the full advice, if there is something to paste

    @property
    def size(self) -> int:
        return len(self.rows)


def change_text(change: Change) -> str:
    key, before, after = change.key, change.before, change.after
    if change.action == "update":
        return f"{shown(key)} {shown_value(key, before)} → {shown_value(key, after)}{_remark(change)}"
    return f"{shown(key)} = {shown_value(key, before if after is None else after)}{_remark(change)}"


def _remark(change: Change) -> str:
    """Return a remark for a refresh or a move, which would otherwise look like a routine update or a lost value."""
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
    return sorted(groups, key=lambda group: (-group.size, group.title))


def finding_groups(
    findings: Sequence[Finding], apply: Sequence[str] = (), most_accepted: int | None = MOST_ACCEPTED
) -> list[Group]:
    """Group findings, keeping one key's groups together. The last of them carries the advice.

    `apply` is the `tagfollow apply` command that covers the same resources.
    """
    groups = []
    conflicting = {finding.key for finding in findings if finding.kind == "conflict" and finding.key}
    alike = _split(findings, lambda finding: (finding.kind, finding.key, finding.message))
    for same_key in sorted(alike, key=lambda rows: _URGENCY.get(rows[0].kind, 0)):
        first = same_key[0]
        groups += [Group(first.kind, title, _extent(rows), rows) for title, rows in _by_value(same_key, finding_text)]
        fixes: tuple[Fix, ...] = ()
        if first.kind != "conflict" or first.key is None:
            advice = first.message
        elif has_pattern(first.key):
            advice = f"to resolve it, accept it in the policy or apply with {shell_line(['--take-over', first.key])}"
            resources = sorted({finding.resource for finding in same_key})
            fixes = (take_over(first.key, apply, conflicting), accept(first.key, resources, most_accepted))
        else:
            advice = f"{BY_HAND} on {_resource_names(same_key)}"
        groups[-1] = groups[-1]._replace(advice=plain(advice), fixes=fixes)
    return groups


def failure_groups(failures: Iterable[Failure]) -> list[Group]:
    groups = []
    for rows in _split(failures, lambda failure: (failure.code, failure.key)):
        title = "" if rows[0].key is None else shown(rows[0].key)
        groups.append(Group(plain(rows[0].code), title, _resource_names(rows), rows, plain(rows[0].message)))
    return groups


def warning_groups(warnings: Iterable[BackupWarning]) -> list[Group]:
    return [
        Group(rows[0].effect, plain(rows[0].rule), _resource_names(rows), rows, plain(rows[0].message))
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
        others = [row for same in rest for row in same]
        parts.append((f"{shown(rows[0].key)}, {len(rest):,} other values{remark}", others))
    return parts


def _extent(rows: Sequence[Change | Finding]) -> str:
    roles = Counter(kind_of(row.role).noun for row in rows)
    gib = sum(row.gib for row in rows)
    return ", ".join([*(count(n, noun) for noun, n in roles.most_common()), *([size_text(gib)] if gib else [])])


def _resource_names(rows: Sequence[Failure | Finding | BackupWarning]) -> str:
    """Name all the rows' resources if they are whole places, and otherwise the first few."""
    names = list(dict.fromkeys(plain(row.resource) for row in rows))
    return listed(names, len(names) if all(row.resource == row.place for row in rows) else 3)
