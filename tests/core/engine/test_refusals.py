"""What a rule that refuses writes costs, in calls and in journal rows, and that it starves nobody."""

import pytest

from tagfollow.errors import CloudError
from tagfollow.ledger import journal
from tagfollow_aws.ec2 import api
from tagfollow_sandbox import Refuse
from world import World

TAGS = {"Team": "a", "Env": "b", "Owner": "c", "Cost": "d"}
BY_POLICY = {"aws": Refuse(400, "TagPolicyViolation"), "azure": Refuse(403, "RequestDisallowedByPolicy")}
DENIED = {"aws": Refuse(403, "UnauthorizedOperation"), "azure": Refuse(403, "AuthorizationFailed")}


@pytest.fixture
def apply(tagfollow):
    def run(cloud, exit=1):
        cloud.calls.clear()
        return tagfollow("apply", cloud.name, "--yes", "--rate", 1000, "--format", "json", exit=exit).json

    return run


def fleet(cloud, size, data=0):
    vms = [cloud.vm(TAGS | {"Name": f"vm-{n}"}, os={}, data=[{}] * data) for n in range(size)]
    return [disk for vm in vms for disk in (vm.os, *vm.data)]


def failed(report):
    return {(failure["resource"], failure["key"]) for failure in report["failures"]}


def each(disks, keys):
    return {(disk.lower(), key) for disk in disks for key in keys}


@pytest.mark.parametrize("keys", [{"Name"}, {"Cost", "Name"}], ids=len)
def test_keys_that_a_policy_refuses_are_found_on_a_few_disks_and_left_out_on_the_rest(cloud, apply, keys):
    disks = fleet(cloud, 30)
    cloud.fail(lambda call: call.write and keys & call.tags.keys(), BY_POLICY[cloud.name], None)
    assert failed(apply(cloud)) == each(disks, keys)
    assert all(cloud.tags(disk).keys() == TAGS.keys() - keys for disk in disks)
    assert len(cloud.writes) <= 2 * 30 + 8 * (5 + len(keys)) - 8


def test_a_policy_that_refuses_everything_is_not_tried_key_by_key_on_every_disk(cloud, apply):
    disks = fleet(cloud, 30)
    cloud.fail(lambda call: call.write, BY_POLICY[cloud.name], None)
    report = apply(cloud)
    assert failed(report) == each(disks, [*TAGS, "Name"]) and len(cloud.writes) <= 30 + 8 * 5
    assert sum("not tried alone" in failure["message"] for failure in report["failures"]) == 22 * 5


def test_a_denial_of_everything_costs_hardly_more_calls_than_success(cloud, apply):
    disks = fleet(cloud, 20, data=2)
    cloud.fail(lambda call: call.write, DENIED[cloud.name], None)
    assert failed(apply(cloud)) == each(disks, [*TAGS, "Name"])
    assert len(cloud.writes) <= (20 + 24 if cloud.name == "aws" else 60)


def test_values_that_are_refused_here_and_there_hold_up_no_other_value(cloud, apply):
    vms = [cloud.vm(TAGS | {key: "bad"}, os={}) for key in TAGS for _ in range(5)]
    cloud.fail(lambda call: call.write and "bad" in call.tags.values(), BY_POLICY[cloud.name], None)
    assert len(apply(cloud)["failures"]) == 20
    assert all(cloud.tags(vm.os) == {k: v for k, v in cloud.tags(vm.id).items() if v != "bad"} for vm in vms)


def test_a_disk_whose_call_passes_is_tagged_at_once_behind_any_number_of_denied_ones(cloud, apply):
    *denied, last = fleet(cloud, 20)
    cloud.fail(lambda call: call.write and last not in call.resources, DENIED[cloud.name], None)
    assert failed(apply(cloud)) == each(denied, [*TAGS, "Name"]) and TAGS.items() <= cloud.tags(last).items()


def test_a_volume_that_shares_its_call_with_denied_ones_gets_its_turn(aws, apply, monkeypatch):
    monkeypatch.setattr(api, "REFUSALS_TO_PRESUME", 4)
    last = fleet(aws, 5, data=1)[-1]
    aws.fail(lambda call: call.write and list(call.resources) != [last], DENIED["aws"], None)
    tagged = [bool(apply(aws) and aws.tags(last)) for _ in range(3)]
    assert tagged == [False, False, True]


def test_a_disk_with_one_refused_key_gets_its_turn_behind_disks_that_refuse_all(azure, apply):
    """Azure assigns a policy to any scope. A tag policy on AWS is the same for every volume of an account."""
    last = fleet(azure, 12)[-1]

    def refuses(call):
        return call.write and ("Name" in call.tags or list(call.resources) != [last])

    azure.fail(refuses, BY_POLICY["azure"], None)
    assert [apply(azure) and azure.tags(last) for _ in range(2)] == [{}, TAGS]


def test_a_disk_that_is_always_refused_keeps_its_first_and_latest_refusal(cloud, apply, tagfollow):
    vm = cloud.vm({"Team": "a"}, os={})
    written, refused, locked = apply(cloud, exit=0)["run"], [], [True]
    cloud.fail(lambda call: call.write and locked, DENIED[cloud.name], None)
    for value in "bbcdd":
        cloud.tag(vm.id, Team=value)
        refused.append(apply(cloud)["run"])
    listed = tagfollow("runs", cloud.name).out
    assert [run in listed for run in (written, *refused)] == [True, True, False, False, False, True]
    assert written in tagfollow("explain", vm.os).out
    locked.clear()
    later = apply(cloud, exit=0)["run"]
    assert "a later run made it" in tagfollow("undo", cloud.name, refused[-1], "--yes").out
    tagfollow("undo", cloud.name, later, "--yes")
    assert cloud.tags(vm.os) == {"Team": "a"}


def test_a_refusal_that_began_a_take_over_stays_for_undo():
    world = World({"A": "a"})
    world.faults = [CloudError("Locked", "locked")] * 100
    for _ in range(3):
        world.sync(3600)
    world.vm["B"], world.disk["B"], world.policy = "ours", "theirs", 'enforce = ["B"]'
    runs = [world.sync(3600).run for _ in range(4)]
    assert [bool(list(journal.of_run(world, run))) for run in runs] == [True, False, False, True]
    assert len(list(journal.entries(world))) == 3
