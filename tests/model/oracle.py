"""What must hold, judged from who really wrote what. It reads no record and shares no code with the planner.

Beside the five guarantees in docs/architecture.md, by number:

window   an edit is lost only to a write that was sent within the settle time plus five minutes of it
journal  `undo` sees every write that may land, and none that a finished worker saw refused
bounded  workers that are refused one after another leave two journal rows, unless one begins a take-over
strips   a key that is plainly ours and is stripped is put back at most `restores` times
alone    a worker that nothing disturbs leaves the disk right at once, with no sweep and no waiting
done     a worker that can see that a value of ours is stale corrects it, fails, or has its message come back
apart    a key that no worker has had to do with never waits for another key to settle
turns    while a write is unanswered, no other is sent from a read within the settle time of that write's read
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from model.timeline import Version, tags
from tagfollow.ledger import journal
from world import SETTLE

KEYS = ("A", "B")
CONTROL = "tagfollow:data:A"


class Broken(AssertionError):
    """The message starts with the name of the property."""


def require(holds, name, what):
    if not holds:
        raise Broken(f"{name}: {what}")


class Rules(NamedTuple):
    """A policy, read as docs/rules.md has it."""

    mode: str = "merge"
    enforce: tuple = ()
    fill: tuple = ()
    retire: tuple = ()
    remove: bool = True
    restores: int = 1

    def wants(self, vm, key):
        return None if key in self.retire else vm.get(f"tagfollow:data:{key}", vm.get(key))

    def takes(self, key):
        return key in self.enforce or (self.mode != "merge" and key not in self.fill)

    def purges(self, key):
        return key in self.retire or (self.mode == "mirror" and key not in self.fill)


@dataclass
class Knowledge:
    """What tagfollow may rightly believe about one key, given all that its workers have been shown."""

    values: set = field(default_factory=set)  # ours or the parent's
    owned: bool = False  # it may have been added or taken
    adopted: bool = False  # it may have been adopted
    firm: Version | None = None  # ours with no room for doubt, so that its removal is a strip
    restored: int = 0


class Oracle:
    def __init__(self, world):
        self.world = world
        self.known = {key: Knowledge() for key in KEYS}
        self.disturbed = self.refused = False  # since all was last at rest
        self.vm_edits = Counter()  # by process, since it began
        self.met = set()  # the keys that a worker has seen wanted or present
        self.behind = set()  # processes whose VM was edited after their last read and write
        self.refusals = []  # the runs of undisturbed workers that were refused everything, since anything else

    def ours(self, version):
        return version.ledger == self.world.ledger

    def vm_edited(self):
        self.vm_edits.update(self.world.processes)
        self.behind.update(self.world.processes)
        for known in self.known.values():
            known.firm = None

    def ledger_lost(self):
        self.refusals.clear()
        self.disturbed = True
        for known in self.known.values():
            known.firm, known.restored = None, 0
            known.owned &= bool(self.world.processes)

    def planning(self, process):
        read, policy = process.read, process.policy
        read.familiar = set(self.met)
        if read.vm == tags(self.world.vm.read()):
            self.behind.discard(process)
        for key, shown in read.disk.items():
            known, want = self.known[key], policy.wants(read.vm, key)
            if want is not None or shown.value is not None:
                self.met.add(key)
            if all(map(self.ours, [shown, *self.world.disk.since(key, shown)])):
                read.unedited.add(key)
            if want is not None:
                known.values |= {want, read.vm.get(key), shown.value if policy.takes(key) else None}
                known.owned |= shown.value is None or policy.takes(key)
                known.adopted |= not self.ours(shown) and shown.value in {want, read.vm.get(key)} - {None}

    def sending(self, write):
        world, policy = self.world, write.process.policy
        for other in world.writes:
            if not other.answered and other.ledger == write.ledger and other.read is not write.read:
                require(abs(write.read.began - other.read.began) >= SETTLE, "turns", "two workers wrote at once")
        for key, (_, value) in write.changes.items():
            known = self.known[key]
            if value is None and not policy.purges(key):
                require(not write.read.first, "5", f"{key} was removed at a first meeting")
                require(known.owned and policy.remove, "3", f"{key} was not ours to remove")
            if known.firm and [version.value for version in world.disk.since(key, known.firm)] == [None]:
                known.restored += not policy.takes(key)
                require(known.restored <= policy.restores or policy.takes(key), "strips", f"{key} was put back again")
            known.firm = None

    def landing(self, write):
        self.behind.discard(write.process)
        self._journalled(write)
        policy = write.process.policy
        for key, (named, value) in write.changes.items():
            old = self.world.disk[key]
            if old.value in (None, value) or old.ledger is not None or (value is None and old.value != named):
                continue
            if (policy.purges if value is None else policy.takes)(key) or old.value in self.known[key].values:
                continue
            require(old.time > write.read.began - SETTLE, "1", f"their {key}={old.value} was changed")
            require(old.time > write.sent - 300 - SETTLE, "window", f"their {key}={old.value} was lost to an old read")

    def reported(self, process):
        for finding in process.report.findings:
            if finding.kind == "conflict":
                require(finding.key not in process.read.unedited, "2", f"our {finding.key} was reported as theirs")
            if finding.kind == "unsettled" and finding.key:
                require(finding.key in process.read.familiar, "apart", f"{finding.key} waited for another key")

    def finished(self, process):
        self.reported(process)
        if process.report.failures:
            self.refused = True
        elif process.work:
            self._done(process)
            if not (self.disturbed or process in self.behind):
                self._alone(process)
        writes = [write for write in self.world.writes if write.process is process]
        self.refused |= any(write.refused for write in writes)
        for write in self.world.writes:
            if not write.refused:
                self._journalled(write)
        self._bounded(process, writes)
        if not any(failure.code.startswith("ledger") for failure in process.report.failures):
            sent = sum(len(write.changes) for write in writes if not write.refused)
            require(len(self._lines(process)) <= sent, "journal", "a refused change is not marked so")

    def _bounded(self, process, writes):
        is_plain_refusal = writes and all(write.refused for write in writes) and not process.policy.takes("A")
        if self.disturbed or not is_plain_refusal:
            self.refusals.clear()
            return
        self.refusals.append(process.report.run)
        rows = sum(entry.run in self.refusals for entry in journal.entries(self.world.rows))
        require(rows <= 2, "bounded", "the journal grows with each refusal")

    def _done(self, process):
        read, policy = process.read, process.policy
        if process.result:
            return
        if any(write.read is read for write in self.world.writes):
            excused = process in self.behind or process.vm_lag
            require(excused or read.vm == tags(self.world.vm.read()), "done", "it wrote for a VM that had moved on")
            return
        for key in read.unedited:
            has, want = read.disk[key].value, policy.wants(read.vm, key)
            stays = want is None and (self.known[key].adopted or not policy.remove)
            changed = self.world.disk[key] is not read.disk[key] and read.began + SETTLE <= self.world.time
            require(has in (None, want) or stays or changed, "done", f"{key}={has} was left to the next sweep")

    def _alone(self, process):
        if self.vm_edits[process] > 3:  # it gives up after as many retries
            return
        for key in KEYS:
            version = self.world.disk[key]
            if self.ours(version) or len(self.world.disk.versions[key]) == 1:
                require(self._as_the_rules_say(key, process.report), "alone", f"{key} was left {version.value}")
                if not self.refused:
                    self._after_following(key, firm=True)

    def _lines(self, process):
        entries = journal.entries(self.world.rows, process.report.run, process.report.run + "~")
        return [(line.key, line.after) for entry in entries for line in entry.lines if line.state != "refused"]

    def _journalled(self, write):
        if write.ledger == self.world.ledger:
            changes = {(key, value) for key, (_, value) in write.changes.items()}
            require(changes <= set(self._lines(write.process)), "journal", "undo cannot see a write")

    def swept(self, report, calm):
        """`report` is the last word of a whole sweep during which nothing else went on."""
        for key in KEYS:
            require(self._as_the_rules_say(key, report), "3", f"{key} was left {self.world.disk[key].value}")
        for key in KEYS:
            self._after_following(key, firm=calm)

    def tidied(self):
        """Nothing has happened for hours but sweeps, so all doubt is over."""
        self.disturbed = self.refused = False
        for key in KEYS:
            if self.world.disk[key].value is None and self._wanted(key) is None:
                self.known[key] = Knowledge(restored=self.known[key].restored)

    def _wanted(self, key):
        return self.world.policy.wants(tags(self.world.vm.read()), key)

    def _after_following(self, key, firm):
        version = self.world.disk[key]
        if version.value is None or version.value != self._wanted(key):
            return
        if key not in self.world.policy.fill and not self.ours(version):
            version.ledger, version.adopted = self.world.ledger, True
        if firm and self.ours(version):
            self.known[key].firm, self.known[key].values = version, {version.value}

    def _as_the_rules_say(self, key, report):
        policy, version, want = self.world.policy, self.world.disk[key], self._wanted(key)
        found = {finding.key: finding.kind for finding in report.findings}
        if version.value == want:
            return True
        if want is None:
            must_go = self.ours(version) and policy.remove and not self.known[key].adopted
            return not (must_go or policy.purges(key))
        if policy.takes(key):
            return False
        if found.get(key) == "contested":
            fights = [k for k in KEYS if found.get(k) == "contested" and self._edits(k) > policy.restores]
            if version.value is None:
                return bool(fights)
            return key in fights and not self.ours(version) and version.value == self.world.vm[key].value
        if version.value is None or self.ours(version):
            return False
        return key in policy.fill or (found.get(key) == "conflict" and version.value != self.world.vm[key].value)

    def _edits(self, key):
        return sum(version.adopted or not self.ours(version) for version in self.world.disk.versions[key][1:])
