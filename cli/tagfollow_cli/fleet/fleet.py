"""The scopes of one command, worked on side by side and reported as one."""

import os
import shlex
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from tagfollow.cloud.pace import in_parallel
from tagfollow.engine import pins
from tagfollow.engine.context import Context
from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger.store import Ledger
from tagfollow.provider import Scope
from tagfollow.report import Failure, new_run, summed
from tagfollow_cli.render.fleet_report import FleetReport, PageFacts
from tagfollow_cli.text import count

from .connection import NO_LEDGER, Connection
from .names import title

INTERRUPTED = CloudError("interrupted", "Stopped before the end. Run the same command again to carry on.", "cancelled")


Act = Callable[[Scope, Context, FleetReport], object]


class Fleet:
    def __init__(
        self,
        scopes: Iterable[Scope | Failure],
        connection: Connection,
        *,
        writes: bool,
        takes_back: bool = False,
        for_page: bool = False,
    ) -> None:
        """Connects to every scope first, so that one without a ledger stops the command before any write.

        A command that only `takes_back` what a ledger records has nothing to do in such a scope, and passes it over.
        """
        self.run = new_run(time.time())
        self.page_facts: PageFacts | UnsetType = PageFacts() if for_page else UNSET
        self._stop = threading.Event()

        def connect(scope: Scope) -> Context | Failure:
            try:
                return connection.open(scope, writes=writes)
            except CloudError as error:
                return Failure.of(scope.label, error)

        chosen = list(scopes)
        opened = in_parallel(connect, [scope for scope in chosen if not isinstance(scope, Failure)])
        results = dict(sorted(opened, key=lambda result: result[0].label))
        self.contexts = {scope: context for scope, context in results.items() if isinstance(context, Context)}
        failures = (row for row in (*chosen, *results.values()) if isinstance(row, Failure))
        self.unreachable = [replace(row, place=row.resource) for row in failures]
        connection.say_where_no_ledger(self.contexts)
        if takes_back and any(ledger is not NO_LEDGER for ledger in self.ledgers):
            self.pass_over_undeployed()
        if writes:
            self._insist_on_ledgers()

    @property
    def complete(self) -> bool:
        return not self.unreachable

    @property
    def ledgers(self) -> list[Ledger]:
        return [context.ledger for context in self.contexts.values()]

    def pass_over_undeployed(self) -> None:
        self.contexts = {scope: context for scope, context in self.contexts.items() if context.ledger is not NO_LEDGER}

    def each(self, act: Act, *, dry_run: bool = False) -> FleetReport:
        """A scope that fails is named in the report, with whatever had been done there, and stops no other."""

        def attempt(scope: Scope) -> FleetReport:
            report = FleetReport(run=self.run, dry_run=dry_run)
            try:
                act(scope, self.contexts[scope], report)
            except CloudError as error:
                report.failures.append(Failure.of(scope.label, error))
            return report

        with self._interruptible():
            parts = {scope.label: report for scope, report in in_parallel(attempt, list(self.contexts))}
        whole = FleetReport(run=self.run, dry_run=dry_run, places=sorted(parts), failures=list(self.unreachable))
        whole.dry_run = dry_run or (bool(parts) and all(part.dry_run for part in parts.values()))
        whole.place_names = {scope.label: scope.name for scope in self.contexts if scope.name}
        whole.page_facts = self.page_facts
        for label in whole.places:
            _merge(whole, parts[label], label)
        if context := next(iter(self.contexts.values()), None):  # all scopes are of one cloud, except in a replay
            whole.held = summed(whole.held, context.cloud.rules.fold)
        whole.notes = [*whole.unchecked, *whole.notes]
        return whole

    def halt(self) -> CloudError | None:
        return INTERRUPTED if self._stop.is_set() else None

    def wait(self, seconds: float) -> None:
        """Ctrl-C cuts it short."""
        self._stop.wait(seconds)

    def _insist_on_ledgers(self) -> None:
        """--ledger holds for every place, so it is not offered where it might bypass a deployment."""
        bare = [title(scope) for scope, context in self.contexts.items() if context.ledger is NO_LEDGER]
        if not bare:
            return
        problem = f"tagfollow is not deployed in {', '.join(bare)}, and a write needs a ledger to record it in."
        if len(bare) < len(self.contexts) or not self.complete:
            raise BadInput(
                f"{problem} Run the command for those alone with --ledger FILE, and for the rest without it."
            )
        command = shlex.join(["tagfollow", *sys.argv[1:], "--ledger", "tagfollow.db"])
        raise BadInput(f"{problem} To keep one in a file:\n  {command}")

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """The first Ctrl-C lets calls in flight finish and be recorded. The second ends the process."""

        def stop(*_: object) -> None:
            self._stop.set()
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.write(2, b"\nStopping once the calls in flight are recorded.\n")  # sys.stderr may be mid-write

        before = signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)


def _merge(whole: FleetReport, part: FleetReport, place: str) -> None:
    if part.dry_run and not whole.dry_run and part.changes:  # they must not be listed among changes that were made
        part.notes = [*part.notes, f"{count(len(part.changes), 'change')} not made: it is paused, or in a dry run."]
        part.changes, part.warnings = [], []
    while part.changes:  # so that a large plan is never held twice
        whole.changes += (replace(row, place=place) for row in part.changes[:5000])
        del part.changes[:5000]
    whole.findings += (replace(row, place=place) for row in part.findings)
    whole.failures += (replace(row, place=place) for row in part.failures)
    whole.warnings += (replace(row, place=place) for row in part.warnings)
    whole.held += part.held
    whole.unchecked += (f"{place}: {why}" for why in part.unchecked)
    whole.notes += (f"{place}: {note}" for note in part.notes)
    whole.missing += dict.fromkeys(part.missing)
    whole.paused |= part.paused


def account_for(report: FleetReport, asked: Iterable[str]) -> None:
    """What an option or a pin names is missing from all places but one. Only missing from all is it a failure."""
    lost = Counter(row.resource for row in report.failures if row.code == pins.NOT_FOUND)
    # A pin's bare EC2 id is looked for in every region too.
    elsewhere = {name for name in lost if "/" not in name and lost[name] < len(report.places)}
    report.failures = [row for row in report.failures if row.code != pins.NOT_FOUND or row.resource not in elsewhere]
    absences, asked = Counter(report.missing), set(asked)
    report.missing = [id for id in absences if id not in asked]
    for id in sorted(asked):
        if report.places and absences[id] == len(report.places):
            report.failures.append(Failure(id, None, "not-found", f"It is not in {' or '.join(report.places)}."))
