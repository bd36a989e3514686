"""Read, plan, write, and look again until the children are right or it is clear why not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tagfollow.cloud.pace import RETRIES, backoff, batches
from tagfollow.cloud.protocol import Observation
from tagfollow.errors import CloudError
from tagfollow.ledger.pauses import HELD, PAUSED, Pauses
from tagfollow.ledger.records import Record, reading
from tagfollow.ledger.store import Row, decode
from tagfollow.model import Child
from tagfollow.planning.backups import backup_warnings
from tagfollow.planning.plan import UNSETTLED, Plan
from tagfollow.report import Change, Failure, Finding, Report

from . import inheritance
from .context import Context, Mode
from .held import HeldKeys
from .operations import Operation
from .writer import Attempt, Task, Writer

Halt = Callable[[], CloudError | None]  # why the caller wants the run to end, if it does

FRESH_SECONDS = 60  # an older read is made again before it is written from: the window for a lost edit stays short
MAX_READ_AGE = 300
STALE = CloudError("stale-read", "The read grew too old to write from. Run it again.", "transient")
_KEPT_CHANGING = "Its VM or its record kept changing while we worked. Look again after the settle time."


class Reconciler:
    """One run in one context. It says in `report` what it did, and reads nothing back from there.

    Raises `CloudError` if the ledger fails, a read fails as a whole, or it is told to stop by `halt` or a pause.
    """

    def __init__(self, context: Context, mode: Mode, report: Report, trigger: str, halt: Halt = lambda: None) -> None:
        self.context, self.report = context, report
        self.writer = Writer(context, report, trigger)
        self.waiting: dict[Operation, list[Child]] = defaultdict(list)
        self._held = HeldKeys(context.cloud.rules)
        self._pauses: dict[Operation, Pauses] = defaultdict(lambda: Pauses(context.ledger, context.now))
        self._halt = halt
        self.paused = self._started = False
        self._halted: CloudError | None = None
        self._enter(mode)

    def run(self, operation: Operation, seen: Observation) -> list[Task]:
        """Gives the plans as they were first made."""
        tasks = self.plan(operation, seen)
        if self.mode is Mode.DRY_RUN:
            self.note_only(operation, tasks)
            return tasks
        self._carry_out(operation, [task for task in tasks if not task.plan.changes], seen.began)
        for batch in batches([task for task in tasks if task.plan.changes], self.context.cloud.batch):
            is_fresh = self.context.now() - seen.began < FRESH_SECONDS
            if is_fresh:
                self._carry_out(operation, batch, seen.began)
            else:
                self._carry_out(operation, *self._replan(operation, [task.plan.child.id for task in batch]))
        return tasks

    def plan(self, operation: Operation, seen: Observation) -> list[Task]:
        """The cloud has been read; now the records, in that order."""
        self.report.failures += seen.failures
        self.report.missing += seen.missing
        if stop := self._stop(operation):
            raise stop
        rows = self.context.ledger.get("child", [child.id for child in seen.children])
        return [self._task(operation, child, rows.get(child.id), seen.began) for child in seen.children]

    def note_only(self, operation: Operation, tasks: Iterable[Task]) -> None:
        """Report plans that this run does not carry out. Their changes are listed only in a dry run."""
        for task in tasks:
            self._note(operation, task.plan)
            if self.mode is Mode.DRY_RUN:
                self.report.changes += task.plan.changes
                self._warn(task.plan.child, task.plan.changes)
        self.report.held = self._held.rows()

    def look_again(self) -> list[Task]:
        """Plan the children that had to wait once more, in place of what was said of them."""
        waiting, self.waiting = self.waiting, defaultdict(list)
        tasks = []
        for operation, children in waiting.items():
            for batch in batches(children, 200):
                seen = operation.read([child.id for child in batch])
                self._retract(batch)
                tasks += self.run(operation, seen)
        return tasks

    def _enter(self, mode: Mode) -> None:
        self.mode = mode
        self.report.dry_run = mode is Mode.DRY_RUN

    def _note(self, operation: Operation, plan: Plan) -> None:
        self.report.findings += plan.findings
        self.report.failures += plan.failures
        self._held.note(plan)
        if plan.waits:
            self.waiting[operation].append(plan.child)

    def _warn(self, child: Child, changes: Sequence[Change]) -> None:
        """Report what these changes do to backups. They have been made, or would be if this were no dry run."""
        if changes:
            rules = self.context.cloud.backup_rules()
            self.report.warnings += backup_warnings(child, changes, rules)
            self.report.unchecked += [why for why in rules.unread if why not in self.report.unchecked]

    def _retract(self, children: Iterable[Child]) -> None:
        """Forget what was said of these children, but not what was done to them."""
        report, ids = self.report, {(child.id, child.parents) for child in children}
        report.findings = [row for row in report.findings if (row.resource, row.parents) not in ids]
        report.failures = [row for row in report.failures if (row.resource, row.parents) not in ids]
        if self.mode is Mode.DRY_RUN:
            report.changes = [row for row in report.changes if (row.resource, row.parents) not in ids]
            resources = {resource for resource, _ in ids}
            report.warnings = [row for row in report.warnings if row.resource not in resources]

    def _task(self, operation: Operation, child: Child, row: Row | None, began: float) -> Task:
        if operation.pausable and self._pauses[operation].hold(child):
            return Task(Plan.hold(child, "skipped", HELD.message))
        try:
            record = decode(row, Record) if row else None
        except CloudError as error:
            return Task(Plan(child, failures=(Failure.of(child.id, error, child.parents),)))
        read = reading(record, began, self.context.settle)
        is_remade = record is not None and record.identity != child.identity
        must_wait = not read.settled and (is_remade or not read.calm)
        if must_wait and not child.skip:
            return Task(Plan.hold(child, "unsettled", UNSETTLED))
        stored = None if is_remade else record
        made = operation.decide(child.spelled(stored.spelling) if stored else child, stored, read)
        return Task(made, row.revision if row else None, read, stored)

    def _replan(self, operation: Operation, ids: Sequence[str]) -> tuple[list[Task], float]:
        seen, wanted = operation.read(ids), set(ids)
        return [task for task in self.plan(operation, seen) if task.plan.child.id in wanted], seen.began

    def _carry_out(self, operation: Operation, tasks: Sequence[Task], began: float) -> None:
        self._halted = None
        for retry in range(RETRIES + 1):
            attempts, moved = self._write(operation, tasks, began)
            setbacks = {id: error for id, attempt in attempts.items() if (error := attempt.setback)}
            may_retry = retry < RETRIES and not self._halted
            again = (moved | setbacks.keys()) if may_retry else set()
            self._close(operation, (task for task in tasks if task.plan.child.id not in again), attempts, moved)
            if self._halted:
                raise self._halted
            if not again:
                return
            if setbacks:
                self.context.sleep(backoff(retry, max(error.retry_after for error in setbacks.values())))
            try:
                tasks, began = self._replan(operation, sorted(again))
            except CloudError:  # this was their last try after all
                self._close(operation, (task for task in tasks if task.plan.child.id in again), attempts, moved)
                raise

    def _write(self, operation: Operation, tasks: Sequence[Task], began: float) -> tuple[dict[str, Attempt], set[str]]:
        """Gives the attempts, and the children whose record or parent moved in the meantime."""
        moved = self.writer.record([task for task in tasks if not task.plan.changes])
        changing = {task.plan.child.id: task.plan.child for task in tasks if task.plan.changes}
        attempts = self.writer.write(tasks, partial(self._veto, operation, began, changing))
        for id, attempt in attempts.items():
            self._warn(changing[id], [change for change, error in attempt.outcomes.items() if error is None])
        moved.update(changing.keys() - attempts.keys())
        moved.update(self._overtaken(attempts))
        return attempts, moved

    def _overtaken(self, attempts: dict[str, Attempt]) -> list[str]:
        """The children whose parent moved while we wrote. Our write may have landed after a newer one."""
        written = [attempt.task.plan.child for attempt in attempts.values() if attempt.states != {"refused"}]
        links = [(child, link.parent) for child in written if not child.upstream for link in child.links]
        ids = {parent.id for _, parent in links}
        current = inheritance.parents(self.context.cloud, self.context.policy, ids) if ids else {}
        overtaken = []
        for child, parent in links:
            if isinstance(now := current.get(parent.id, parent), CloudError):
                self.report.failures.append(Failure.of(child.id, now, child.parents))
            elif now != parent:
                overtaken.append(child.id)
        return overtaken

    def _close(
        self, operation: Operation, tasks: Iterable[Task], attempts: dict[str, Attempt], moved: set[str]
    ) -> None:
        """Report what is left of these children's last try."""
        for plan in (task.plan for task in tasks):
            child, attempt = plan.child, attempts.get(plan.child.id)
            self._note(operation, plan)
            if child.id in moved and not plan.waits:
                self.report.findings.append(Finding.of(child, "unsettled", _KEPT_CHANGING))
                self.waiting[operation].append(child)
            for change, error in attempt.outcomes.items() if attempt else ():
                if error and error is not self._halted:
                    self.report.failures.append(Failure.of(child.id, error, child.parents, change.key))
        self.report.held = self._held.rows()

    def _veto(self, operation: Operation, began: float, children: dict[str, Child], id: str) -> CloudError | None:
        try:
            self._halted = self._halted or self._stop(operation)
            if not self._halted and operation.pausable and self._pauses[operation].hold(children[id]):
                return HELD
        except CloudError as error:
            self._halted = error
        is_stale = self.context.now() - began > MAX_READ_AGE
        return self._halted or (STALE if is_stale else None)

    def _stop(self, operation: Operation) -> CloudError | None:
        """A pause that was there from the start makes a dry run. One that comes later ends the run."""
        if operation.pausable and self._pauses[operation].hold_everything():
            self.paused = self.report.paused = True
            if not self._started:
                self._enter(Mode.DRY_RUN)
            if self.mode is Mode.WRITE:
                return PAUSED
        self._started = True
        return self._halt()
