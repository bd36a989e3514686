"""Render a plan or a result for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from click import style

from tagfollow.analysis.coverage import Amount, Coverage, KeyCoverage
from tagfollow.cloud.kinds import DETACHED
from tagfollow.policy.patterns import has_pattern
from tagfollow.report import Change
from tagfollow.text import count
from tagfollow_cli.fleet.report import FleetReport
from tagfollow_cli.text import aligned, percent, plain, shown, size_text

from . import groups
from .advice import BY_HAND, retire_line
from .groups import Group, change_text, finding_text

MOST_KEYS = 15
CHANGE_MARKS = {"add": ("+", "green"), "update": ("~", "yellow"), "remove": ("-", "red")}
UNCHECKED_TITLE = "Backup rules were not fully checked"
HELD_TITLE = "Held back until the policy names the key"


def table(report: FleetReport, verbose: bool, apply: Sequence[str] = ()) -> Iterator[str]:
    """Yield the report's lines. `apply` is the `tagfollow apply` command that covers the same resources."""
    yield from _section(UNCHECKED_TITLE, [_loud(plain(why)) for why in report.unchecked])
    if verbose:
        conflicts = [finding for finding in report.findings if finding.kind == "conflict"]
        yield from _section("Resources", list(_by_resource(report)))
        yield from _section("Conflicts", _lines(groups.finding_groups(conflicts, apply, most_accepted=None), flagged))
    else:
        yield from _section("Changes", _lines(groups.change_groups(report.changes), marked))
        yield from _section("Findings", _lines(groups.finding_groups(report.findings, apply), flagged))
        yield from _section("Failures", _lines(groups.failure_groups(report.failures), _loud))
    yield from _section(HELD_TITLE, _lines(groups.held_groups(report.held), flagged))
    yield from _section("Backups", _lines(groups.warning_groups(report.warnings), _loud))
    for title, lines in census_sections(report.census, report.changes, verbose) if report.census else ():
        yield from _section(title, lines)
    yield from _section("Notes", note_lines(report, verbose))
    yield from _section("Subscriptions", sorted(plain(f"{name} ({id})") for id, name in report.place_names.items()))
    yield total_line(report)


def note_lines(report: FleetReport, verbose: bool) -> list[str]:
    missing = [f"{plain(id)} was not found: it is deleted, too new, or in another place." for id in report.missing]
    if len(missing) > 3 and not verbose:
        missing = [f"{len(missing):,} resources were not found; --verbose names them."]
    return [*missing, *(plain(note) for note in report.notes if note not in report.unchecked)]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [style(title, bold=True), *(f"  {line}" for line in lines), ""] if lines else []


def marked(action: str, text: str) -> str:
    mark, colour = CHANGE_MARKS[action]
    return style(f"{mark} {text}", fg=colour)


def flagged(kind: str, text: str) -> str:
    line = f"{plain(kind)} {text}".rstrip()
    if kind == "accepted":
        return style(f"= {line}", dim=True)
    return _loud("!", line) if kind == "stale" else style(f"! {line}", fg="cyan")


def _by_resource(report: FleetReport) -> Iterator[str]:
    """Yield every row under its resource. Azure's ids are too long to be a column."""
    blocks: dict[str, list[str]] = defaultdict(list)
    for change in report.changes:
        blocks[change.resource].append(marked(change.action, change_text(change)))
    for finding in report.findings:
        blocks[finding.resource].append(f"{flagged(finding.kind, finding_text(finding))}: {plain(finding.message)}")
    for failure in report.failures:
        key = "" if failure.key is None else f" {shown(failure.key)}"
        blocks[failure.resource].append(_loud("failed") + plain(f"{key} ({failure.code}): {failure.message}"))
    for resource, lines in blocks.items():
        yield style(plain(resource), bold=True)
        yield from (f"  {line}" for line in lines)


def _loud(kind: str, title: str = "") -> str:
    return style(f"{kind} {title}".rstrip(), fg="red", bold=True)


def _lines(found: list[Group], head: Callable[[str, str], str]) -> list[str]:
    lines = []
    for group in found:
        lines.append(f"{head(group.kind, group.title)}: {group.extent}")
        for fix in group.fixes:
            lines += [f"    {fix.lead}:", *(f"      {line}" for line in fix.lines)]
        if group.advice and not group.fixes:
            lines.append(f"    {group.advice}")
    return lines


def census_sections(census: Coverage, changes: Sequence[Change], verbose: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield the title and lines of each section about coverage. The caller omits a section with no lines."""
    disks, vms = _amount(census.disks, "disk"), count(census.vms, "VM")
    keys = census.coverage[: None if verbose else MOST_KEYS]
    lines = _coverage_lines(keys) if keys else []
    if hidden := len(census.coverage) - len(keys):
        lines.append(f"and {count(hidden, 'more key')}; --verbose shows them")
    yield f"Coverage of {disks} on {vms}", lines

    beyond = [f"{count(census.untagged_vms, 'VM')} without tags"] if census.untagged_vms else []
    if census.detached and census.detached.count:
        filled = {change.resource for change in changes if change.role == DETACHED}
        gaining = f"; `detached_disks` gives missing keys to {len(filled):,}" if filled else ""
        beyond.append(_amount(census.detached, "detached disk") + gaining)
    yield "Nothing to follow", beyond

    yield "On OS disks only, so probably Azure's old copies", _leftover_lines(census.leftovers)


def _coverage_lines(keys: Sequence[KeyCoverage]) -> list[str]:
    def shares(measure: Callable[[Amount], int]) -> list[str]:
        figures = [(measure(key.right_now), measure(key.right_after), measure(key.wanted)) for key in keys]
        cells = [(percent(now, whole), "→" if whole else "", percent(after, whole)) for now, after, whole in figures]
        return aligned(cells, right=(0, 2), gap=1)

    rows = [("", "disks", "by count", "by size", "lacking")]
    for key, by_count, by_size in zip(keys, shares(attrgetter("count")), shares(attrgetter("gib")), strict=True):
        gib = f" ({size_text(key.lacking_after.gib)})" if key.lacking_after.count else ""
        lacking = f"{key.lacking_now.count:,} → {key.lacking_after.count:,}{gib}"
        rows.append((shown(key.key), f"{key.wanted.count:,}", by_count, by_size, lacking))
    lead = "Of the disks that should have each key, those with the right value, now → after:"
    return [lead, *aligned(rows, right=(1, 2, 3), gap=3)]


def _leftover_lines(leftovers: dict[str, int]) -> list[str]:
    lines = [
        f"{shown(key)}: {count(disks, 'OS disk')}" + ("" if has_pattern(key) else f"; {BY_HAND}")
        for key, disks in leftovers.items()
    ]
    if any(map(has_pattern, leftovers)):
        lines.append("If none is the disk's own, this line in the policy removes them from every followed resource:")
        lines.append(f"  {retire_line(leftovers)}")
    return lines


def _amount(amount: Amount, noun: str) -> str:
    return f"{count(amount.count, noun)} ({size_text(amount.gib)})"


def total_line(report: FleetReport) -> str:
    resources = count(len({change.resource for change in report.changes}), "resource")
    changes = f"{count(len(report.changes), 'change')} {'planned' if report.dry_run else 'made'} on {resources}"
    findings = count(len(report.findings), "finding")
    kinds = Counter[str](finding.kind for finding in report.findings)
    if singled_out := [f"{kinds[kind]:,} {kind}" for kind in ("stale", "accepted") if kinds[kind]]:
        findings += f" ({', '.join(singled_out)})"
    line = f"{changes}, {findings}, {count(len(report.failures), 'failure')}."
    if report.held:
        line += f" {count(len(report.held), 'key')} held back."
    if report.paused:
        line += " Writes are paused."
    return line + (f" Run {report.run}." if report.changes and not report.dry_run else "")
