"""The journal's runs and changes as lines of text."""

from collections.abc import Iterable, Iterator, Mapping

from tagfollow.cloud.pace import batches
from tagfollow.ledger.history import PastChange, Run
from tagfollow.text import count
from tagfollow_cli.text import aligned, plain, shown, shown_value


def change_line(row: PastChange) -> str:
    state = {"done": "", "refused": ", refused", "sent": ", never answered"}[row.state]
    change = f"{shown(row.key)} {shown_value(row.key, row.before)} → {shown_value(row.key, row.after)}"
    event = f"  event {plain(row.event)}" if row.event else ""
    return f"{row.time}  {change}  ({row.reason}{state}; {plain(row.trigger)}, run {plain(row.run)}){event}"


def run_lines(runs: Iterable[Run], place_names: Mapping[str, str]) -> Iterator[str]:
    for some in batches(runs, 5000):  # a year's journal is not held as text all at once
        yield from aligned([(plain(run.run), plain(run.trigger), _summary(run, place_names)) for run in some])


def _summary(row: Run, place_names: Mapping[str, str]) -> str:
    places = ", ".join(place_names.get(place, place) for place in row.places)
    keys = ", ".join(map(shown, row.keys[:5])) + (", …" if row.keys[5:] else "")
    refused = f", {row.refused:,} refused" if row.refused else ""
    unconfirmed = f", {row.unconfirmed:,} unconfirmed" if row.unconfirmed else ""
    extent = f"{count(row.changes, 'change')} on {count(row.resources, 'resource')}{refused}{unconfirmed}"
    return f"{extent} in {plain(places)}: {keys}"
