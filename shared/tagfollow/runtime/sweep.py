"""The scheduled sweep: it catches up with lost events. It plans the fleet and queues the work, and writes no tag."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from tagfollow.cloud.kinds import kind_of
from tagfollow.cloud.pace import batches
from tagfollow.cloud.protocol import Checkpoint, Selection
from tagfollow.engine import pins, steps
from tagfollow.engine.context import Mode
from tagfollow.engine.reconciler import Reconciler
from tagfollow.engine.steps import Step
from tagfollow.errors import CloudError
from tagfollow.ledger import journal
from tagfollow.ledger.records import BUSY_SECONDS, Record
from tagfollow.ledger.store import Row, Stored, Swap, decode
from tagfollow.model import Child
from tagfollow.report import Failure, stamp

from .requests import SyncRequest

RESOURCES_PER_MESSAGE = 10


class Progress(Stored, frozen=True):
    done_to: str = ""  # where the next sweep resumes
    pruned_to: str = ""  # the record at which pruning resumes
    cursor: str = ""  # release 1.0's position in a list. We ignore it and store none, so that release starts afresh


class Unit(NamedTuple):
    """What is queued for a child: the VM that it is attached to, or else the child itself."""

    id: str
    pin: bool

    @classmethod
    def of(cls, child: Child) -> "Unit":
        is_attached = child.links and not (child.upstream or kind_of(child.role).history)
        return cls(child.parents[0] if is_attached else child.id, pin=child.role is None)


class Due(NamedTuple):
    last_tried: float
    child: str


class Sweep:
    def __init__(self, reconciler: Reconciler, out_of_time: Callable[[], bool], *, resumes: bool = True) -> None:
        """A sweep that does not resume starts at the beginning, and leaves the stored cursor to the functions."""
        self._resumes = resumes
        self._reconciler, self._context, self._report = reconciler, reconciler.context, reconciler.report
        self._out_of_time = out_of_time
        self.finished = False
        self.held = 0  # children that `sweep_limit` leaves for a later sweep
        self._cursor = self._pruned_to = ""
        self._due: dict[Unit, list[Due]] = {}
        self._missing: list[str] = []
        self._pinned: set[str] = set()
        self._alive: set[int] = set()  # hashes: there may be a million snapshots, and a collision only delays pruning

    def run(self) -> list[SyncRequest]:
        """Gives the work to queue. Trouble ends the sweep early and is reported; what it had found is still queued."""
        return self._work_after(self._resume)

    def run_part(self, selection: Selection) -> list[SyncRequest]:
        """The same for the children in `selection` alone. It keeps no pin, prunes nothing and has no cursor."""
        return self._work_after(partial(self._survey_part, selection))

    def _work_after(self, survey: Callable[[], None]) -> list[SyncRequest]:
        name = self._context.cloud.name
        try:
            survey()
        except CloudError as error:
            self._report.failures.append(Failure.of(name, error))
        units = list(self._within_limit())
        return [
            SyncRequest(name, resources=tuple(ids), pins=pins, run=self._report.run)
            for pins in (True, False)
            for ids in batches((unit.id for unit in units if unit.pin == pins), RESOURCES_PER_MESSAGE)
        ]

    def _resume(self) -> None:
        ledger = self._context.ledger
        row = ledger.get("control", ["sweep"]).get("sweep") if self._resumes else None
        before = decode(row, Progress) if row else Progress()
        self._cursor, self._pruned_to = before.done_to, before.pruned_to
        try:
            self._survey()
            if self.finished and self._reconciler.mode is Mode.WRITE:
                pins.prune(ledger, self._context.policy, self._missing, self._pinned)
                self._prune_journal()
                self._prune_records()
        finally:
            if self._resumes and (after := Progress(self._cursor, self._pruned_to)) != before:
                ledger.put("control", {"sweep": after.encode()})

    def _survey(self) -> None:
        for step in steps.following(self._context, self._context.options, Selection(), self._cursor):
            if isinstance(step, Step):
                self._take(step)
            elif isinstance(step, Checkpoint):
                self._cursor = step.cursor
                if self._out_of_time():
                    return
        self._cursor, self.finished = "", True

    def _survey_part(self, selection: Selection) -> None:
        for step in steps.children(self._context, self._context.options, selection):
            if self._out_of_time():
                raise CloudError("out-of-time", "It holds more than one run can plan. Sweeps will do the rest.")
            if isinstance(step, Step):
                self._take(step)

    def _take(self, step: Step) -> None:
        tasks = self._reconciler.plan(*step)
        self._reconciler.note_only(step.operation, tasks)
        self._missing += step.seen.missing + step.seen.gone
        self._pinned.update(task.plan.child.id for task in tasks if task.plan.wanted and not task.plan.child.role)
        self._alive.update(map(hash, step.seen.listed), (hash(task.plan.child.id) for task in tasks if task.revision))
        if self._reconciler.mode is Mode.DRY_RUN:
            return
        for task in tasks:
            if task.plan.changes:
                due = Due(task.stored.changed if task.stored else 0, task.plan.child.id)
                self._due.setdefault(Unit.of(task.plan.child), []).append(due)
        self._reconciler.writer.record(tasks)

    def _within_limit(self) -> Iterator[Unit]:
        """Those tried longest ago go first. Each try changes the record, so a disk that always fails goes last."""
        room = self._context.policy.sweep_limit
        for unit, children in sorted(self._due.items(), key=lambda item: min(item[1])):
            taken = sorted(children)[:room]
            yield from [unit] if len(taken) == len(children) else (Unit(due.child, unit.pin) for due in taken)
            room -= len(taken)
            self.held += len(children) - len(taken)

    def _prune_records(self) -> None:
        """A record goes when a read by id finds its child gone, and it is old enough for that not to mean too new."""
        cloud, ledger, roles = self._context.cloud, self._context.ledger, self._context.policy.roles
        cutoff = self._context.now() - BUSY_SECONDS
        unseen = (row for row in ledger.scan("child", self._pruned_to) if hash(row.key) not in self._alive)
        for rows in batches(unseen, 200):
            old = {row.key: row for row in rows if cloud.supports_role(row.key, roles) and _older(row, cutoff)}
            seen = cloud.fetch(old)
            self._report.failures += seen.failures
            ledger.swap("child", [Swap(id, None, old[id].revision) for id in seen.missing])
            self._pruned_to = rows[-1].key
            if self._out_of_time():
                return
        self._pruned_to = ""

    def _prune_journal(self) -> None:
        ledger, oldest_kept = self._context.ledger, stamp(self._context.now() - journal.KEEP_SECONDS)
        for rows in batches(ledger.scan("journal", stop=oldest_kept), 500):
            ledger.put("journal", dict.fromkeys(row.key for row in rows))
            if self._out_of_time():
                return


def _older(row: Row, cutoff: float) -> bool:
    try:
        return decode(row, Record).changed < cutoff
    except CloudError:  # a later release's record is that release's to prune
        return False
