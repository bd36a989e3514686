"""One plan is enough for a resource whose pins, spellings and followed tags affect each other. Seeded random cases."""

from random import Random

import pytest
from msgspec.structs import replace

from tagfollow.errors import BadInput
from tagfollow.ledger.records import Reading, confirmed
from tagfollow.model import Child, Link, Parent
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import tags_after
from tagfollow.planning.planner import plan
from tagfollow.policy.file import PolicyText
from tagfollow_aws import RULES

KEYS, VALUES = ["CC", "cc_x", "cc_y", "Tier"], ["1", "2", "3"]
KEEPING = ['keys.CC = "cc_*"', 'keys.CC = "cc_*"', 'defaults."*".CC = "3"', 'exclude = "CC"', "remove = false"]
OVERWRITING = ['mode = "copy"', 'mode = "mirror"', 'enforce = "CC"', "refresh_data_disks = true", 'fill = "CC"']


def some_tags(dice, share, values=VALUES):
    return {key: dice.choice(values) for key in KEYS if dice.random() < share}


def some_options(dice, settings, pinnable):
    while True:
        lines = dice.sample(settings, dice.randrange(1, 4))
        for _ in range(dice.randrange(3)):
            filter = f'match = {{ type = "volume", tags.{dice.choice(["CC", "Tier"])} = ["1", "2"] }}'
            where = dice.choice([filter, 'resources = ["vol-1"]'])
            lines.append(f'[[pin]]\n{where}\ntags.{dice.choice(pinnable)} = "{dice.choice(VALUES)}"')
        try:
            return PlanOptions(PolicyText("\n".join(lines), "test").parse(), RULES)
        except BadInput:
            continue


def carried_out(made):
    """Return the resource and its record after the plan."""
    if not made.changes:
        return made.child, made.record_if_unchanged or made.stored
    record = confirmed(made.intent, "entry", [(change.key, change.before) for change in made.changes], Reading())
    return replace(made.child, tags=made.tags_after()), replace(record, changed=1)


def plans(seed, settings, pinnable=KEYS, own_values=VALUES):
    """Yield the options and the plan of each round, in which the VM, the disk and the policy change."""
    dice = Random(seed)
    disk, record = Child("vol-1", {}, seeded=dice.random() < 0.4 and settings is not KEEPING), None
    role = dice.choice(["os", "data"])
    for _ in range(5):
        link = Link(Parent("i-1", "vm", some_tags(dice, 0.5)), role, "sdf")
        disk = replace(disk, tags=disk.tags | some_tags(dice, 0.25, own_values), links=(link,))
        options = some_options(dice, settings, pinnable)
        yield options, (made := plan(options, disk, record))
        disk, record = carried_out(made)


@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_a_second_plan_changes_nothing(first):
    for seed in range(first, first + 500):
        for options, made in plans(seed, KEEPING + OVERWRITING):
            assert plan(options, *carried_out(made)).changes == (), seed


def test_no_value_of_a_disks_own_is_lost_whichever_writes_succeed():
    """The disk's own values are never a VM's or a pin's. `Tier` is left out, since pins may replace it."""
    moves = 0
    for seed in range(1500):
        dice = Random(seed)
        for options, made in plans(seed, KEEPING, pinnable=["Tier"], own_values=["own", "other"]):
            own = {value for key, value in made.child.tags.items() if key != "Tier" and value in ("own", "other")}
            done = [change for change in made.changes if change.key not in made.moved_to and dice.random() < 0.5]
            failed = {change.key for change in made.changes if change not in done}
            done += [c for c in made.changes if failed.isdisjoint(made.moved_to.get(c.key, [c.key])) and c not in done]
            disk = replace(made.child, tags=tags_after(made.child.tags, done))
            later = plan(options, disk, made.intent or made.stored)
            assert own <= {*made.tags_after().values()} and own <= {*later.tags_after().values()}, seed
            moves += bool(made.moved_to)
    assert moves > 100
