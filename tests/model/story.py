"""All that can happen to one VM and its disk, in any order.

An event is only a hint, and `event` may come at any time or never: that is every duplicate, late and lost one.
"""

from msgspec.structs import replace

from model.oracle import CONTROL, Rules, require
from model.simulation import CALLS, EVENT, FATES, HOUR, Process, Simulation
from tagfollow.ledger.records import Record
from tagfollow.ledger.store import decode
from world import SETTLE

POLICIES = {
    "merge": Rules(),
    "no restores": Rules(restores=0),
    "enforce": Rules(enforce=("A",)),
    "fill": Rules(fill=("A",)),
    "retire": Rules(retire=("A",)),
    "keep": Rules(remove=False),
    "copy": Rules("copy"),
    "mirror": Rules("mirror"),
}
# A choice that is listed more often is made more often: a long story needs most of its steps to be ordinary.
RUN = {
    "until": ("end",) * 12 + ("next",) * 2 + CALLS,
    "fate": ("done",) * 8 + ("late",) * 2 + FATES,
    "vm_lag": (0,) * 6 + (1, 2),
    "disk_lag": (0,) * 4 + (1, 1, 2, 3),
}
VM_EDIT = {"key": ("A",) * 10 + ("B", CONTROL), "value": ("a", "b", None) * 3 + ("c",)}
DISK_EDIT = {"key": ("A",) * 10 + ("B",), "value": (None, None, "x", "x", "a", "b")}
SECONDS = (SETTLE,) * 8 + (1, SETTLE - 1, 301, 400, HOUR - 1, 2 * HOUR + 1)
WHICH = (0, 1, 2)
MOVES = []


def move(weight, **choices):
    def register(method):
        MOVES.extend([(method.__name__, choices)] * weight)
        return method

    return register


class Story:
    """A move that has nothing to act on does nothing."""

    def __init__(self):
        self.world = Simulation()
        self.oracle = self.world.oracle

    @move(3, **VM_EDIT)
    def edit_vm(self, key, value):
        if value != self.world.vm[key].value:
            self.world.vm.set(key, value, self.world.time)
            self.oracle.vm_edited()

    @move(1, **DISK_EDIT)
    def edit_disk(self, key, value):
        if value != self.world.disk[key].value:
            self.world.disk.set(key, value, self.world.time)
            self.oracle.disturbed = True

    @move(4, **RUN)
    def event(self, **how):
        self._run(Process(self.world, EVENT), **how)

    @move(8, **VM_EDIT, after=(0,) * 14 + SECONDS, **RUN)
    def edit_vm_then_event(self, key, value, after, **how):
        self.edit_vm(key, value)
        self.wait(after)
        self.event(**how)

    @move(2, **DISK_EDIT, after=(0,) * 4 + SECONDS, **RUN)
    def edit_disk_then_event(self, key, value, after, **how):
        self.edit_disk(key, value)
        self.wait(after)
        self.event(**how)

    @move(1, **RUN)
    def sweep(self, **how):
        self._run(Process(self.world), **how)

    @move(3, which=WHICH, **RUN)
    def resume(self, which=0, **how):
        if processes := self.world.processes:
            self._run(processes[which % len(processes)], **how)

    @move(1, which=WHICH)
    def crash(self, which=0):
        if processes := self.world.processes:
            process = processes[which % len(processes)]
            process.crash()
            self.oracle.reported(process)
            self.oracle.disturbed = True

    @move(1, which=WHICH)
    def land(self, which=0):
        if flying := self.world.flying:
            self.world.land(flying[which % len(flying)])

    @move(2, seconds=SECONDS)
    def wait(self, seconds):
        self.world.wait(seconds)
        self.oracle.disturbed |= bool(seconds and self.world.processes)

    @move(1, change=("lose the ledger", "merge") * 3 + tuple(POLICIES))
    def operate(self, change):
        if change == "lose the ledger":
            self.world.rows.rows.clear()
            self.world.ledger += 1
            self.oracle.ledger_lost()
        else:
            self.world.policy = POLICIES[change]
            self.oracle.vm_edited()
            self.oracle.disturbed |= bool(self.world.processes)

    @move(1, calm=(True, True, False))
    def rest(self, calm=True):
        """All else stops, and only sweeps go on. Without `calm` they start as soon as reads have caught up."""
        world = self.world
        while world.processes:
            self.resume()
        while world.flying:
            self.land()
        world.wait(2 * HOUR + 1 if calm else SETTLE)
        self.oracle.disturbed = True
        report = self._whole_sweep()
        self.oracle.swept(report, calm)
        sent, stored = len(world.writes), world.ledger_writes
        for pause in (SETTLE, 2 * HOUR + 1) if calm else (SETTLE,):
            world.wait(pause)
            self._whole_sweep()
        require(len(world.writes) == sent, "4", "a sweep with nothing to change wrote to the cloud")
        require(world.ledger_writes <= stored + 1, "4", "the record was tidied more than once")
        if calm:
            self.oracle.tidied()

    def forget_key_times(self):
        """Make the record like a stored one from before each key had its own time."""
        row = self.world.rows.get("child", ["disk"])["disk"]
        self.world.rows.put("child", {"disk": replace(decode(row, Record), times=None).encode()})

    def close(self):
        while self.world.processes:
            self.world.processes[0].crash()

    def _run(self, process, **how):
        smooth = how.get("fate", "done") in ("done", "throttled", "locked") and len(self.world.processes) == 1
        self.oracle.disturbed |= bool(not smooth or how.get("vm_lag") or how.get("disk_lag"))
        process.run(**how)

    def _whole_sweep(self):
        """With the work that it queues, which may come back. Gives the last report."""
        last = Process(self.world).run()
        for work in last.result:
            if (last := Process(self.world, work).run()).result:
                self.world.wait(SETTLE)
                last = Process(self.world, work).run()
                require(not last.result, "3", "the sweep's work came back twice")
        return last.report
