"""What the default policy never does, on seeded random fleets, through the command and the replayed events.

The expected classes are written out here, so that a mistake in the product's table cannot excuse itself.
"""

from random import Random

import pytest

GUARDED = ["Backup", "cpm backup", "ExpiresOn", "autodelete", "access-project", "DataClassification", "db_password"]
OWNER = ["CostCenter", "Team", "Environment"]
OTHER = ["Name", "Stage", "Encryption"]
KEYS = [*GUARDED, *OWNER, *OTHER]
VALUES = ["a", "b", "c"]
ROUNDS = 4


class Story:
    """People tag a fleet at random. `own` holds each value that a person put on a disk and that is not the VM's."""

    def __init__(self, cloud, seed):
        self.cloud, self.chance = cloud, Random(seed)
        self.vms, self.own, self.selections = [], {}, []
        self.may_be_refreshed = set()
        for kind in ("selection", "lifecycle", "recycle bin") if cloud.name == "aws" else ():
            selection = {self.chance.choice(KEYS): self.chance.choice(VALUES) for _ in range(2)}
            if kind == "selection":
                cloud.backups.select("nightly", selection)
            elif kind == "lifecycle":
                cloud.backups.manage(selection)
            else:
                cloud.backups.retain("EBS_VOLUME", selection)
            self.selections.append(selection)

    def tags(self, share, values=VALUES):
        return {key: self.chance.choice(values) for key in KEYS if self.chance.random() < share}

    def add_vm(self):
        tags = self.tags(0.7)
        copied = tags if self.cloud.name == "azure" else {}
        os, data = copied | self.tags(0.3), self.tags(0.3)
        vm = self.cloud.vm(tags, os=os, data=[data])
        self.vms.append(vm)
        for disk, has in ((vm.os, os), (vm.data[0], data)):
            is_copy = copied and disk == vm.os
            # An equal value follows from then on, unless it is guarded and Azure did not make it.
            own = (key for key, value in has.items() if value != tags.get(key) or (key in GUARDED and not is_copy))
            self.own |= {(disk, key): has[key] for key in own}
        self.may_be_refreshed |= {(vm.os, key) for key in OWNER if copied}

    def edit(self):
        vm = self.chance.choice(self.vms)
        self.cloud.set_tags(vm.id, self.tags(0.7))
        disk, edits = self.chance.choice([vm.os, *vm.data]), self.tags(0.15, ["edited"])
        self.cloud.tag(disk, **edits)
        self.own |= {(disk, key): value for key, value in edits.items()}

    def disks(self):
        return {disk: self.cloud.tags(disk) for vm in self.vms for disk in (vm.os, *vm.data)}

    def backups(self, tags):
        return [bool(selection.items() & tags.items()) for selection in self.selections]

    def check(self, before):
        after = self.disks()
        for disk, tags in after.items():
            assert [key for key in GUARDED if key in tags and key not in before[disk]] == []
            assert self.backups(tags) == self.backups(before[disk])
        vm_of = {disk: self.cloud.tags(vm.id) for vm in self.vms for disk in (vm.os, *vm.data)}
        for (disk, key), value in list(self.own.items()):
            assert after[disk].get(key) == value or (disk, key) in self.may_be_refreshed
            if key not in GUARDED and after[disk].get(key) == vm_of[disk].get(key):
                del self.own[disk, key]  # it now equals the VM's, and so is adopted
        self.may_be_refreshed.clear()
        return sum(after[disk] != before[disk] for disk in after)


@pytest.mark.parametrize("seed", range(12))
def test_it_adds_no_guarded_key_changes_no_backup_and_keeps_a_disks_own_values(
    cloud, tagfollow, replay, monkeypatch, seed
):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    story, changed = Story(cloud, seed), 0
    for _ in range(ROUNDS):
        for _ in range(3 if story.vms else 0):
            story.edit()
        story.add_vm(), story.add_vm()
        before = story.disks()
        if story.chance.random() < 0.5:
            tagfollow("apply", cloud.name, "--yes")
        else:
            for vm in story.vms:
                replay(cloud.event(vm))
        changed += story.check(before)
    assert changed >= ROUNDS, "a policy that did nothing would pass every other check"
