"""Real workers and sweeps, each in a greenlet that stops at every call to the cloud or the ledger."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from greenlet import greenlet

from model.oracle import CONTROL, KEYS, Oracle, Rules
from model.timeline import Timeline, tags
from tagfollow.cloud.backup_rules import NO_RULES
from tagfollow.cloud.protocol import Observation
from tagfollow.engine.context import Context, Mode
from tagfollow.engine.reconciler import Reconciler
from tagfollow.errors import CloudError
from tagfollow.ledger.store import Ledger, ledger_error
from tagfollow.model import Child, Link, Parent
from tagfollow.policy.file import PolicyText
from tagfollow.report import Report, new_run
from tagfollow.runtime.events import handle
from tagfollow.runtime.requests import Delivery, SyncRequest
from tagfollow.runtime.sweep import Sweep
from tagfollow_aws import RULES
from world import SETTLE, Crash, Rows

HOUR = 3600
REFUSALS = {
    "throttled": CloudError("Throttled", "slow down", "transient"),
    "locked": CloudError("Locked", "locked"),
    "bad key": CloudError("TagPolicy", "not this tag", "key"),
}
TIMED_OUT = CloudError("Timeout", "no answer", "unanswered")
# What becomes of the next write: to the cloud, or for the last two to the ledger.
FATES = ("done", *REFUSALS, "late", "lost", "ledger refuses", "ledger unanswered")


@dataclass
class Read:
    began: float
    vm: dict
    disk: dict
    first: bool = False  # there was no record
    unedited: set = field(default_factory=set)  # keys that it shows as we left them, and that nobody has edited since
    familiar: set = field(default_factory=set)  # keys that an earlier plan had to do with


@dataclass(eq=False)
class Write:
    process: "Process"
    read: Read
    changes: dict  # key: (the value that a removal names, the new value)
    sent: float
    ledger: int
    answered: bool = False
    refused: bool = False


@dataclass
class Simulation:
    """The VM `vm`, its disk `disk`, the ledger and the clock."""

    policy: Rules = field(default_factory=Rules)
    time: float = 1e9
    vm: Timeline = field(default_factory=lambda: Timeline((*KEYS, CONTROL)))
    disk: Timeline = field(default_factory=lambda: Timeline(KEYS))
    rows: Rows = field(default_factory=Rows)
    ledger: int = 0  # how many have been lost
    ledger_writes: int = 0
    processes: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    flying: list = field(default_factory=list)

    def __post_init__(self):
        self.oracle = Oracle(self)

    def land(self, write):
        self.flying.remove(write)
        self.oracle.landing(write)
        for key, (named, value) in write.changes.items():
            if value is not None or self.disk[key].value == named:
                self.disk.set(key, value, self.time, write.ledger)

    def wait(self, seconds):
        end = self.time + seconds
        for write in [write for write in self.flying if write.sent + HOUR <= end]:
            self.time = write.sent + HOUR
            self.land(write)
        self.time = end


@cache
def parsed(policy):
    return PolicyText(json.dumps(policy._asdict()), "test").parse()


class Process(Ledger):
    """One event or sweep. It is its own worker's cloud and ledger, so that each call is known to be its."""

    name, rules, batch = "model", RULES, 100

    def __init__(self, world, work=None):
        self.world, self.policy, self.work = world, world.policy, work
        context = Context(self, self, parsed(self.policy), SETTLE, lambda: world.time)
        self.report, self.read, self.ledger = Report(run=new_run(world.time)), None, world.ledger
        self.reconciler = Reconciler(context, Mode.WRITE, self.report, "test")
        self.fate, self.vm_lag, self.disk_lag, self.dead = "done", 0, 0, False
        self.stop, self.result = None, None
        self.thread = greenlet(lambda: self._handle(work) if work else self._sweep())
        world.processes.append(self)

    def run(self, until="end", fate="done", vm_lag=0, disk_lag=0):
        """Go on to just before the call `until`, or whichever is "next"."""
        self.stop, self.fate, self.vm_lag, self.disk_lag = until, fate, vm_lag, disk_lag
        self.result = self.thread.switch()
        if self.thread.dead:
            self.world.processes.remove(self)
            self.world.oracle.finished(self)
        return self

    def crash(self):
        self.dead = True
        self.world.processes.remove(self)
        with suppress(Crash):
            self.thread.throw(Crash)

    def _handle(self, work):
        """Gives whether the message comes back."""
        return handle(self.reconciler, [Delivery(work)])[0] is not None

    def _sweep(self):
        return Sweep(self.reconciler, lambda: False).run()

    def _reach(self, call):
        if self.dead:
            raise Crash
        if self.stop in (call, "next"):
            self.thread.parent.switch()

    def _meets(self, fates):
        if self.fate not in fates:
            return "done"
        fate, self.fate = self.fate, "done"
        return fate

    def observe(self, ids, roles):
        world, began = self.world, self.world.time
        parent = self._parent("read vm")
        self._reach("read disk")
        self.read = Read(began, parent.tags, world.disk.read(world.time, self.disk_lag))
        return Observation(began, [Child("disk", tags(self.read.disk), (Link(parent, "data", "sdf"),))], [parent])

    def survey(self, roles, selection, cursor=""):
        yield self.observe(["vm"], roles)

    def fetch(self, ids):
        return Observation(self.world.time)

    def supports_role(self, id, roles):
        return True

    def parents(self, ids):
        return {"vm": self._parent("look again")}

    def _parent(self, call):
        self._reach(call)
        return Parent("vm", "vm", tags(self.world.vm.read(self.world.time, self.vm_lag)), disks=("disk",))

    def backup_rules(self):
        return NO_RULES

    def write(self, writes, *, remove, veto):
        for child, values in writes:
            self._reach("send")
            changes = {key: (value, None) if remove else (None, value) for key, value in values.items()}
            yield child.id, veto(child.id) or self._send(changes)

    def _send(self, changes):
        world, fate = self.world, self._meets((*REFUSALS, "late", "lost"))
        write = Write(self, self.read, changes, world.time, self.ledger, refused=fate in REFUSALS)
        world.oracle.sending(write)
        world.writes.append(write)
        if fate in ("done", "late"):
            world.flying.append(write)
        self._reach("land")
        if fate in ("late", "lost"):
            return TIMED_OUT
        if write in world.flying:
            world.land(write)
        self._reach("answer")
        write.answered = True
        return REFUSALS.get(fate)

    def get(self, kind, keys):
        if kind != "child" or not keys:
            return self.world.rows.get(kind, keys)
        self._reach("read record")
        rows = self.world.rows.get(kind, keys)
        self.read.first = not rows
        self.world.oracle.planning(self)
        return rows

    def scan(self, kind, start="", stop=""):
        return self.world.rows.scan(kind, start, stop)

    def swap(self, kind, swaps):
        return self._store(self.world.rows.swap, kind, swaps)

    def put(self, kind, bodies):
        self._store(self.world.rows.put, kind, bodies)

    def _store(self, store, kind, rows):
        if not rows:
            return {}
        self._reach("record" if kind == "child" else kind)
        fate = self._meets(("ledger refuses", "ledger unanswered"))
        if kind == "child":
            self.ledger = self.world.ledger
        self.world.ledger_writes += 1
        stored = None if fate == "ledger refuses" else store(kind, rows)
        if fate != "done":
            raise ledger_error(self.name, fate)
        return stored


EVENT = SyncRequest(Process.name, resources=("vm",))
CALLS = ("read vm", "read disk", "read record", "record", "journal", "send", "land", "answer", "look again")
