"""`[[accept]]`: a difference that is meant."""

from datetime import date

import pytest

from tagfollow.errors import BadInput
from tagfollow.ledger.journal import Entry, Line
from tagfollow.ledger.records import Claim, Reading, Record
from tagfollow.model import Child, Link, Parent
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.planner import plan
from tagfollow.planning.undo import plan_release, plan_undo
from tagfollow.policy.file import PolicyText
from tagfollow.policy.patterns import Patterns
from tagfollow_aws import RULES

ACCEPT = '\n[[accept]]\nresources = ["vol-1"]\nkeys = ["cost"]\nreason = "Legal hold"\nuntil = 2027-06-30\n'
LAST_DAY = date(2027, 6, 30)


def options(policy="", accept=ACCEPT, today=LAST_DAY, **more):
    return PlanOptions(PolicyText(policy + accept, "test").parse(), RULES, today=today, **more)


def disk(vm, tags, id="vol-1"):
    return Child(id, tags, (Link(Parent("i-1", "vm", vm), "data", "sdf"),))


@pytest.mark.parametrize(
    ("policy", "vm", "has"),
    [
        ("", {"Cost": "1"}, {"Cost": "9"}),
        ("", {"Cost": "1"}, {}),
        ('mode = "copy"', {"Cost": "1"}, {"Cost": "9"}),
        ('mode = "mirror"', {}, {"Cost": "9"}),
        ('enforce = "Cost"', {"Cost": "1"}, {"Cost": "9"}),
        ('retire = "Cost"', {}, {"Cost": "9"}),
    ],
)
def test_the_key_is_left_alone_and_unclaimed_whatever_the_policy_says(policy, vm, has):
    made = plan(options(policy, take_over=Patterns(["*"])), disk(vm | {"Team": "a"}, has), None, Reading())
    assert made.tags_after() == has | {"Team": "a"} and "Cost" not in made.intent.claims
    assert [(f.kind, f.key, f.message) for f in made.findings] == [
        ("accepted", "Cost", "Accepted until 2027-06-30: Legal hold")
    ]


def test_it_beats_a_pin_and_release():
    pinning = options('[[pin]]\nresources = "vol-1"\ntags = { Cost = "1" }')
    child, record = Child("vol-1", {"Cost": "9"}), Record(claims={"Cost": Claim("added", ("9",))})
    for made in (plan(pinning, child, None, Reading()), plan_release(options(), child, record, Reading())):
        assert not made.changes and [finding.kind for finding in made.findings] == ["accepted"]


def test_where_there_is_no_difference_there_is_no_finding():
    assert not plan(options(), disk({"Cost": "1"}, {"Cost": "1"}), None, Reading()).findings


@pytest.mark.parametrize(
    ("named", "id", "today", "kind"),
    [
        ("vol-1", "vol-2", LAST_DAY, "conflict"),
        ("vol-1", "vol-1", date(2027, 7, 1), "conflict"),
        ("i-1", "vol-2", LAST_DAY, "accepted"),
        ("arn:aws:ec2:eu-west-1:111122223333:volume/vol-1", "vol-1", LAST_DAY, "accepted"),
    ],
)
def test_it_holds_for_what_it_names_through_its_last_day(named, id, today, kind):
    accepting = options(accept=ACCEPT.replace("vol-1", named), today=today)
    (finding,) = plan(accepting, disk({"Cost": "1"}, {"Cost": "9"}, id), None, Reading()).findings
    assert finding.kind == kind


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('reason = "Legal hold"', "", "reason"),
        ("Legal hold", " ", "may not be empty"),
        ("2027-06-30", '"soon"', "until"),
        ("until", "untill", "did you mean until"),
    ],
)
def test_a_bad_entry_is_refused_with_the_cause(old, new, cause):
    with pytest.raises(BadInput, match=cause):
        options(accept=ACCEPT.replace(old, new))


def test_a_vms_id_holds_for_its_disk_against_a_pin_undo_and_release():
    accepting = options('[[pin]]\nresources = "vol-1"\ntags = { Cost = "1" }', ACCEPT.replace("vol-1", "i-1"))
    child, record = Child("vol-1", {"Cost": "9"}, holders=("i-1",)), Record(claims={"Cost": Claim("added", ("9",))})
    added = Entry(0, "run", "event", "vol-1", "", ("i-1",), (Line("Cost", None, "9", "missing", "added", "done"),))
    for made in (
        plan(accepting, child, None, Reading()),
        plan_undo(accepting, [added], child, record, Reading()),
        plan_release(accepting, child, record, Reading()),
    ):
        assert not made.changes and [finding.kind for finding in made.findings] == ["accepted"]
