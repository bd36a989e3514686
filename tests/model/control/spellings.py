"""A disk whose cost key has three spellings, while workers and commands crash, are refused and overtake each other.

lost     a value that a person put on the disk stands under one of the spellings at every moment
absorbed where that value equals the VM's it may follow the VM, but the disk never ends up with none
tidy     once all is quiet, a wrong spelling is left only beside a different value

People edit the disk only at quiet moments, since the window in docs/architecture.md is not what is tested here.
"""

from itertools import count

from msgspec.structs import replace

from model.control import story
from model.control.fleet import DISK, VM, Fleet
from model.control.story import RUN, SECONDS
from model.oracle import require
from model.simulation import HOUR
from tagfollow.engine import steps
from world import SETTLE

SPELLINGS = RIGHT, WRONG, OTHER = "Cost", "cost", "cc"
KEYS = '[keys]\nCost = ["cc"]'
POLICIES = {"keys": KEYS, "none": "", "patient": f"restores = 9\n{KEYS}", "keep": f"remove = false\n{KEYS}"}
VM_EDIT = {"id": (VM,), "key": (RIGHT, RIGHT, WRONG), "value": ("a", "a", "b", None)}
WHICH = {"which": (0, 1, 2)}
MOVES = [
    *[("own_value", {"key": (WRONG, WRONG, OTHER, RIGHT)})] * 4,
    *[("equal_value", {}), ("clear", {}), ("mark", {}), ("crash", WHICH), ("land", WHICH)] * 2,
    *[("event", RUN), ("retag", {**VM_EDIT, "after": (0, SETTLE), **RUN}), ("resume", WHICH | RUN)] * 4,
    *[("undo", RUN), ("apply_resume", RUN), ("wait", {"seconds": SECONDS})] * 4,
    ("release", RUN),
    ("put_back", {}),
    ("deploy", {"name": tuple(POLICIES)}),
]


def resuming(context, options, selection):
    return steps.syncing(context, replace(options, resume=True), selection)


class WatchedFleet(Fleet):
    def __init__(self, on_land):
        super().__init__(lambda write: None, SPELLINGS)
        self.on_land = on_land

    def land(self, write):
        super().land(write)
        self.on_land()


class Story(story.Story):
    def __init__(self):
        self.fleet = WatchedFleet(self._landed)
        self.fleet.policy = KEYS
        self.numbers, self.theirs, self.absorbed, self.declared = count(), set(), False, {}
        self.mark()

    def own_value(self, key=WRONG):
        self._put({key: f"x{next(self.numbers)}"})

    def equal_value(self):
        self._put({OTHER: "a"})
        self.absorbed = True

    def clear(self):
        self._put(dict.fromkeys(SPELLINGS))

    def put_back(self):
        """As Terraform does, with the last edit as its configuration."""
        self._put(dict.fromkeys(SPELLINGS) | self.declared)

    def deploy(self, name):
        self.fleet.policy = POLICIES[name]

    def apply_resume(self, **how):
        self._command("apply", resuming).run(**how)

    def mark(self):
        self._come_to_rest()
        self.marked = self.fleet.time

    def finish(self):
        self._come_to_rest()
        self.deploy("keys")
        for _ in range(3):
            self.wait(2 * HOUR + 1)
            self.apply_resume()
        tags = self.fleet.tags(DISK)
        require(tags.keys() <= {RIGHT} or len(set(tags.values())) > 1, "tidy", f"it was left with {tags}")

    def _put(self, tags):
        self._come_to_rest()
        for key, value in tags.items():
            self.edit(DISK, key, value)
        self.wait(SETTLE + 1)
        self.declared, self.absorbed = tags, False
        own = (value for value in tags.values() if value and value.startswith("x"))
        self.theirs = self.theirs.union(own).intersection(self.fleet.tags(DISK).values())

    def _landed(self):
        tags = self.fleet.tags(DISK)
        require(self.theirs <= set(tags.values()), "lost", f"{self.theirs} became {tags}")
        require(tags or not self.absorbed, "absorbed", "their value went with ours")
