"""Every row of a report as text, resource by resource. Azure's ids are too long for columns."""

from collections import defaultdict
from collections.abc import Iterator

from click import style

from tagfollow.report import Failure, Report
from tagfollow_cli.text import plain, shown

from .groups import change_text, finding_text

CHANGE_MARKS = {"add": ("+", "green"), "update": ("~", "yellow"), "remove": ("-", "red")}


def marked(action: str, text: str) -> str:
    mark, colour = CHANGE_MARKS[action]
    return style(f"{mark} {text}", fg=colour)


def flagged(kind: str, text: str) -> str:
    line = f"{plain(kind)} {text}".rstrip()
    if kind == "accepted":
        return style(f"= {line}", dim=True)
    return style(f"! {line}", fg="red", bold=True) if kind == "stale" else style(f"! {line}", fg="cyan")


def failure_text(failure: Failure) -> str:
    key = "" if failure.key is None else f" {shown(failure.key)}"
    return f"{style('failed', fg='red', bold=True)}{key} ({plain(failure.code)}): {plain(failure.message)}"


def every_row(report: Report) -> Iterator[str]:
    blocks: dict[str, list[str]] = defaultdict(list)
    for change in report.changes:
        blocks[change.resource].append(marked(change.action, change_text(change)))
    for finding in report.findings:
        blocks[finding.resource].append(f"{flagged(finding.kind, finding_text(finding))}: {plain(finding.message)}")
    for failure in report.failures:
        blocks[failure.resource].append(failure_text(failure))
    for resource, lines in blocks.items():
        yield style(plain(resource), bold=True)
        yield from (f"  {line}" for line in lines)
