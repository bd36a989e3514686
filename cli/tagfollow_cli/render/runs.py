"""The journal by run: finding runs, and listing them."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import astuple

from tagfollow.errors import BadInput
from tagfollow.ledger import journal
from tagfollow.ledger.store import Ledger
from tagfollow.runtime.requests import moment
from tagfollow_cli.text import count, iso, plain, shown, shown_value

_UNITS = {"m": 60, "h": 3600, "d": 86400}


class Period(Struct, frozen=True):
    """One run, or every change since a time."""

    run: str | None = None
    since: float = 0

    def entries(self, ledger: Ledger) -> Iterator[journal.Entry]:
        return journal.of_run(ledger, self.run) if self.run else journal.since(ledger, self.since)


def period(run: str | None, since: str | None) -> Period:
    if bool(run) == bool(since):
        raise BadInput("give a run's id or --since, one of the two; `tagfollow runs` lists the ids")
    if run and not re.fullmatch(r"\d{8}T\d{6}Z-[0-9a-f]+", run):
        raise BadInput(f"{run} is not a run's id; `tagfollow runs` lists them")
    if run:
        return Period(run)
    if ago := re.fullmatch(r"(\d{1,6})([mhd])", since or ""):
        return Period(since=time.time() - int(ago[1]) * _UNITS[ago[2]])
    try:
        return Period(since=moment(since))
    except BadInput:
        raise BadInput(
            f"--since {since} is not like 30m, 2h, 7d or 2026-03-04T09:15 (UTC unless it has an offset)"
        ) from None


class Step(Struct, frozen=True):
    """One line of the journal, whole."""

    time: str
    run: str
    trigger: str
    resource: str
    parents: tuple[str, ...]
    key: str
    before: str | None
    after: str | None
    reason: str
    state: str
    place: str
    event: str

    def text(self) -> str:
        state = {"done": "", "refused": ", refused", "sent": ", never answered"}[self.state]
        change = f"{shown(self.key)} {shown_value(self.key, self.before)} → {shown_value(self.key, self.after)}"
        event = f"  event {plain(self.event)}" if self.event else ""
        return f"{self.time}  {change}  ({self.reason}{state}; {plain(self.trigger)}, run {plain(self.run)}){event}"


class Run(Struct, frozen=True, gc=False):
    run: str
    time: str
    trigger: str
    resources: int
    changes: int
    refused: int
    keys: tuple[str, ...]
    places: tuple[str, ...]
    unconfirmed: int  # sent, and neither answered nor seen in place; they are not among `changes`

    def text(self, place_names: Mapping[str, str]) -> str:
        places = ", ".join(place_names.get(place, place) for place in self.places)
        keys = ", ".join(map(shown, self.keys[:5])) + (", …" if self.keys[5:] else "")
        refused = f", {self.refused:,} refused" if self.refused else ""
        unconfirmed = f", {self.unconfirmed:,} unconfirmed" if self.unconfirmed else ""
        extent = f"{count(self.changes, 'change')} on {count(self.resources, 'resource')}{refused}{unconfirmed}"
        return f"{plain(self.run)}  {plain(self.trigger):7}  {extent} in {plain(places)}: {keys}"


def steps(entries: Iterable[journal.Entry], place: str) -> list[Step]:
    return [
        Step(
            iso(e.time),
            e.run,
            e.trigger,
            e.resource,
            e.parents,
            x.key,
            x.before,
            x.after,
            x.reason,
            x.state,
            place,
            e.event,
        )
        for e in sorted(entries, key=lambda entry: entry.time)
        for x in e.lines
    ]


class _Totals(Struct, gc=False):
    began: float
    trigger: str
    resources: int = 0
    done: int = 0
    refused: int = 0
    sent: int = 0
    keys: tuple[str, ...] = ()
    places: tuple[str, ...] = ()


class RunList:
    """Adds up entries as they pass, since a journal may be too large to hold. Each event is a run of its own."""

    def __init__(self) -> None:
        self._runs: dict[str, _Totals] = {}
        self._counted: set[int] = set()  # hashes of a run and a resource
        self._lock = threading.Lock()

    def add(self, entries: Iterable[journal.Entry], place: str) -> None:
        for entry in entries:
            with self._lock:
                self._add(entry, place)

    def _add(self, entry: journal.Entry, place: str) -> None:
        totals = self._runs.setdefault(entry.run, _Totals(entry.time, sys.intern(entry.trigger)))
        states, pair = [line.state for line in entry.lines], hash((entry.run, entry.resource))
        totals.began = min(totals.began, entry.time)
        totals.done += states.count("done")
        totals.refused += states.count("refused")
        totals.sent += states.count("sent")
        totals.keys = _joined(totals.keys, tuple(line.key for line in entry.lines))
        totals.places = _joined(totals.places, (place,))
        if "done" in states and pair not in self._counted:
            self._counted.add(pair)
            totals.resources += 1

    def newest_first(self) -> list[Run]:
        """This empties the list, so that the runs are not held twice."""
        self._counted.clear()
        rows = []
        for run in sorted(self._runs, key=lambda run: self._runs[run].began, reverse=True):
            began, trigger, resources, done, refused, sent, keys, places = astuple(self._runs.pop(run))
            rows.append(Run(run, iso(began), trigger, resources, done, refused, keys, places, unconfirmed=sent))
        return rows


@lru_cache(1024)
def _joined(names: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted. Most runs have the same few keys and places, and so share one result."""
    return tuple(sorted({*names, *more}))
