"""One plan is enough for a resource whose pins, spellings and followed tags affect each other. Seeded random cases."""

from random import Random

import pytest
from msgspec.structs import replace

from tagfollow.errors import BadInput
from tagfollow.ledger.journal import Entry, Line
from tagfollow.ledger.records import Reading, confirmed
from tagfollow.model import Child, Link, Parent
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import tags_after
from tagfollow.planning.planner import plan
from tagfollow.planning.undo import plan_undo
from tagfollow.policy.file import PolicyText
from tagfollow_aws import RULES as AWS
from tagfollow_azure import RULES as AZURE

KEYS, VALUES, OWN_VALUES = ["CC", "cc_x", "cc_y", "Tier"], ["1", "2", "3"], ["own", "other"]
KEEPING = ['keys.CC = "cc_*"', 'keys.CC = "cc_*"', 'defaults."*".CC = "3"', 'exclude = "CC"', "remove = false"]
OVERWRITING = ['mode = "copy"', 'mode = "mirror"', 'enforce = "CC"', "refresh_data_disks = true", 'fill = "CC"']
SEEDS = range(600)


@pytest.fixture(params=["aws", "azure", "nearly full"])
def setting(request):
    """The cloud's rules, and how many other tags the disk has."""
    return AZURE if request.param == "azure" else AWS, 47 if request.param == "nearly full" else 0


def retagged(dice, rules, tags, share, values):
    """Return the tags with some keys set at random. Where keys ignore case, a new one may be in lower case."""
    names = {rules.fold(key): key for key in tags}
    for key in KEYS:
        if dice.random() < share and len(tags) < 50:
            name = names.get(rules.fold(key)) or dice.choice([key, rules.fold(key)])
            tags = tags | {name: dice.choice(values)}
    return tags


def some_options(dice, rules, settings, pinnable):
    while True:
        lines = dice.sample(settings, dice.randrange(1, 4))
        for _ in range(dice.randrange(3)):
            filter = f'match = {{ type = "volume", tags.{dice.choice(["CC", "Tier"])} = ["1", "2"] }}'
            where = dice.choice([filter, 'resources = ["vol-1"]'])
            lines.append(f'[[pin]]\n{where}\ntags.{dice.choice(pinnable)} = "{dice.choice(VALUES)}"')
        try:
            return PlanOptions(PolicyText("\n".join(['protect = "other-*"', *lines]), "test").parse(), rules)
        except BadInput:
            continue


def carried_out(made, options):
    """Return the resource and its record after the plan."""
    if not made.changes:
        return made.child, made.record_if_unchanged or made.stored
    replaced = [(options.rules.fold(change.key), change.before) for change in made.changes]
    record = confirmed(made.intent, "entry", replaced, Reading())
    return replace(made.child, tags=made.tags_after()), replace(record, changed=1)


def plans(seed, setting, settings, pinnable=KEYS, own_values=VALUES):
    """Yield the options and the plan of each round, in which the VM, the disk and the policy change."""
    dice, (rules, others), record = Random(seed), setting, None
    has_copies = dice.random() < 0.4 and settings is not KEEPING
    disk, role = (
        Child("vol-1", {f"other-{n}": "" for n in range(others)}, has_creation_copies=has_copies),
        dice.choice(["os", "data"]),
    )
    for _ in range(5):
        link = Link(Parent("i-1", "vm", retagged(dice, rules, {}, 0.5, VALUES)), role, "sdf")
        disk = replace(disk, tags=retagged(dice, rules, disk.tags, 0.25, own_values), links=(link,))
        options = some_options(dice, rules, settings, pinnable)
        yield options, (made := plan(options, disk, record))
        disk, record = carried_out(made, options)


def test_a_second_plan_changes_nothing_unless_the_first_said_that_it_is_incomplete(setting):
    for seed in SEEDS:
        for options, made in plans(seed, setting, KEEPING + OVERWRITING):
            assert len(made.tags_after()) <= 50
            is_incomplete = made.failures or any(finding.unfinished for finding in made.findings)
            assert not is_incomplete or len(made.child.tags) > 45, seed
            assert is_incomplete or plan(options, *carried_out(made, options)).changes == (), seed


def test_only_a_key_that_is_written_is_newly_claimed_as_added(setting):
    for seed in SEEDS:
        for options, made in plans(seed, setting, KEEPING + OVERWRITING):
            _, record = carried_out(made, options)
            written = {options.rules.fold(change.key) for change in made.changes}
            added = {key for key, claim in record.claims.items() if claim.origin == "added"} if record else set()
            assert added <= {*written, *(made.stored.claims if made.stored else ())}, seed


def test_no_value_of_a_disks_own_is_lost_whichever_writes_succeed(setting):
    """The disk's own values are never a VM's or a pin's. `Tier` is left out, since pins may replace it."""
    moves = 0
    for seed in SEEDS:
        dice = Random(seed)
        for options, made in plans(seed, setting, KEEPING, pinnable=["Tier"], own_values=OWN_VALUES):
            own = {value for key, value in made.child.tags.items() if key.lower() != "tier" and value in OWN_VALUES}
            done, unmade = [], {change.key for change in made.changes}
            for change in made.changes:
                if unmade.isdisjoint(made.waits_for.get(change.key, ())) and dice.random() < 0.7:
                    done.append(change)
                    unmade.remove(change.key)
            disk = replace(made.child, tags=tags_after(made.child.tags, done))
            later = plan(options, disk, made.intent or made.stored)
            assert own <= {*made.tags_after().values()} and own <= {*later.tags_after().values()}, seed
            moves += bool(made.moved_to)
    assert moves > 100


def test_undo_restores_the_tags_or_says_why_not(setting):
    for seed in SEEDS:
        for options, made in plans(seed, setting, KEEPING + OVERWRITING):
            lines = []
            for change in made.changes:
                claim = made.intent.claims.get(options.rules.fold(change.key))
                what, origin = (change.key, change.before, change.after, change.reason), claim and claim.origin
                lines.append(Line(*what, origin, "done", False, change.refresh, made.moved_to.get(change.key, ())))
            entry = Entry(1, "run", "apply", "vol-1", "", (), tuple(lines))
            undo = plan_undo(options, [entry], *carried_out(made, options), Reading())
            assert undo.tags_after() == made.child.tags or undo.findings or undo.failures, seed
