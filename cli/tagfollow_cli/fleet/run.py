"""One command's operation, carried through every scope of a fleet."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from tagfollow.cloud.protocol import Detached, Observation, Selection
from tagfollow.engine import steps
from tagfollow.engine.context import Context, Mode
from tagfollow.engine.reconciler import Reconciler
from tagfollow.engine.steps import Step, Steps
from tagfollow.engine.writer import Task, Writer
from tagfollow.ledger.pauses import PAUSED
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan
from tagfollow.policy.patterns import Patterns
from tagfollow.provider import Scope
from tagfollow.report import Change, ChangeIdentity, Failure, new_run
from tagfollow_cli.render.fleet_report import FleetReport
from tagfollow_cli.text import count, say

from .connection import why_nothing_is_written
from .coverage import CoverageCounter
from .fleet import Fleet, account_for
from .progress import Advance, bars
from .retired import own_values_retired, retire_notes
from .stale import account_for_approved
from .unmatched import Unmatched

StepsIn = Callable[[Context, PlanOptions, Selection], Steps]
Watch = Callable[[str, PlanOptions, Observation | Detached, list[Plan]], None]  # a place, a read there, its plans
Approved = Mapping[Scope, Sequence[Change]]


def following(take_over: tuple[str, ...] = (), resume: bool = False) -> StepsIn:
    def steps_in(context: Context, options: PlanOptions, selection: Selection) -> Steps:
        options = replace(options, take_over=Patterns(take_over), resume=resume)
        return steps.following(context, options, selection)

    return steps_in


class FleetRun:
    """Each of `plan`, `preview` and `write` reads the fleet afresh."""

    def __init__(self, fleet: Fleet, selection: Selection, steps_in: StepsIn, trigger: str) -> None:
        self.fleet, self.selection, self._steps_in, self._trigger = fleet, selection, steps_in, trigger
        self._means_to_write = trigger != "plan"
        self._approved: Approved | None = None
        self._coverage: CoverageCounter | None = None
        self._watch: Watch | None = None
        self._sizes: dict[Scope, int] = {}  # from the preview, for the progress bars
        self._tidy: dict[Scope, dict[str, Task]] = {}  # what the preview would adopt or tidy
        self._retired: set[tuple[str, str]] = set()
        self.unmatched: list[Unmatched] = []  # from `plan`
        self.unchecked: set[Scope] = set()  # where some backup rules could not be read

    def plan(self, *, wait: bool) -> FleetReport:
        """With the fleet's coverage. To `wait` is to look once more, after the settle time, at what was unsettled."""
        self.selection = replace(self.selection, detached=self.selection.whole)
        self._coverage = CoverageCounter(self.selection, self.fleet.page_facts)
        report = self._read(Mode.DRY_RUN, wait)
        report.census = self._coverage.total(report)
        self.unmatched = self._coverage.unmatched(report)
        report.notes += [setting.note for setting in self.unmatched]
        return report

    def inspect(self, watch: Watch) -> FleetReport:
        """Plan, and show `watch` each plan and every disk that has none. Scopes call it side by side."""
        self.selection, self._watch = replace(self.selection, detached=True, every_disk=True), watch
        return self._read(Mode.DRY_RUN, wait=False)

    def preview(self) -> FleetReport:
        return self._read(Mode.DRY_RUN, wait=True)

    def write(self, approved: Approved | None = None) -> FleetReport:
        """With `approved`, it makes no other change, and accounts for each of those."""
        self._approved = approved
        self.fleet.run = new_run(time.time())  # the question may have waited for days
        return self._read(Mode.WRITE, wait=True)

    def record(self) -> list[Failure]:
        """Store what the preview would adopt or tidy, so that it need not be read again."""

        def store(scope: Scope, context: Context, report: FleetReport) -> None:
            Writer(context, report, self._trigger).record(list(self._tidy[scope].values()))

        return [row for row in self.fleet.each(store).failures if row not in self.fleet.unreachable]

    def _read(self, mode: Mode, wait: bool) -> FleetReport:
        self._retired = set()

        def read(scope: Scope, context: Context, report: FleetReport) -> None:
            with bar(scope.label, report, self._sizes.get(scope)) as advance:
                self._read_scope(mode, wait, advance, scope, context, report)

        with bars() as bar:
            report = self.fleet.each(read, dry_run=mode is Mode.DRY_RUN)
        account_for(report, (*self.selection.vms, *self.selection.groups))
        report.notes += dict.fromkeys(note for context in self.fleet.contexts.values() for note in _lapses(context))
        report.notes += retire_notes(self._retired) if mode is Mode.DRY_RUN else []
        return report

    def _read_scope(
        self, mode: Mode, wait: bool, advance: Advance, scope: Scope, context: Context, report: FleetReport
    ) -> None:
        reconciler = Reconciler(context, mode, report, self._trigger, self.fleet.halt)
        size = 0
        self._tidy[scope] = {}
        withheld: set[ChangeIdentity] = set()
        if self._coverage:
            self._coverage.begin(context)
        options = self._options(scope, context)
        for step in self._steps_in(context, options, self.selection):
            if isinstance(step, Detached) and self._coverage:
                self._coverage.add_detached(step.disks)
            elif isinstance(step, Detached) and self._watch:
                self._watch(scope.label, context.options, step, [])
            elif isinstance(step, Step):
                advance(len(step.seen.children))
                tasks = reconciler.run(*step)
                if self._watch:
                    self._watch(scope.label, context.options, step.seen, [task.plan for task in tasks])
                    continue
                if self._coverage:
                    self._coverage.add(context.options, step.seen, (task.plan for task in tasks))
                if self.fleet.page_facts:
                    self.fleet.page_facts.add_vms(step.seen, options)
                self._note_retired(context, tasks)
                self._keep_tidying(scope, mode, tasks)
                withheld.update(change.identity for task in tasks for change in task.plan.withheld)
                size += len(tasks)
        self._sizes[scope] = size
        if reconciler.paused and self._means_to_write:
            raise PAUSED
        if wait and (waiting := sum(map(len, reconciler.waiting.values()))):
            say(f"{scope.label}: waiting {context.settle:g} s for reads of {count(waiting, 'resource')} to settle")
            self.fleet.wait(context.settle)
            tasks = reconciler.look_again()
            if self._coverage:
                self._coverage.look_again(context.options, (task.plan for task in tasks))
            self._note_retired(context, tasks)
            self._keep_tidying(scope, mode, tasks)
            withheld.update(change.identity for task in tasks for change in task.plan.withheld)
        if report.unchecked:
            self.unchecked.add(scope)
        if self._approved is not None:
            account_for_approved(context.cloud, self._approved[scope], report)
        if withheld:
            report.notes.append(f"Left out, as not approved: {count(len(withheld), 'change')}. Plan again to see them.")
        if not self._means_to_write:
            report.notes += why_nothing_is_written(context.ledger)

    def _note_retired(self, context: Context, tasks: list[Task]) -> None:
        self._retired.update(own_values_retired((task.plan for task in tasks), context.cloud.rules))

    def _options(self, scope: Scope, context: Context) -> PlanOptions:
        if self._approved is None:
            return context.options
        return replace(context.options, approved=frozenset(change.identity for change in self._approved[scope]))

    def _keep_tidying(self, scope: Scope, mode: Mode, tasks: list[Task]) -> None:
        if mode is Mode.DRY_RUN and self._means_to_write:
            tidying = (task for task in tasks if task.plan.record and not task.plan.changes)
            self._tidy[scope].update({task.plan.child.id: task for task in tidying})


def _lapses(context: Context) -> list[str]:
    return [
        f"The [[accept]] for {entry.reason!r} ended on {entry.until} and has no effect. Renew it or delete it."
        for entry in context.policy.accept
        if entry.has_lapsed(context.today)
    ]
