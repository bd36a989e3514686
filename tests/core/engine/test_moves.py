"""Values that move between spellings, through the command on both clouds."""

import pytest

from tagfollow_sandbox import Refuse


@pytest.fixture
def run(cloud, tagfollow, policy, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    policy('[keys]\nCostCenter = ["cost-center"]')

    def run(verb, *arguments, exit=0):
        return tagfollow(verb, cloud.name, *cloud.scope, *arguments, "--yes", "--format", "json", exit=exit).json

    return run


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


@pytest.mark.parametrize("only", [(), ("--key", "CostCenter")])
def test_an_undone_move_is_contested_until_it_is_resumed_and_the_value_stays_the_disks_own(cloud, run, only):
    vm = cloud.vm({"CostCenter": "1"}, os={"CostCenter": "1"}, data=[{"cost-center": "7"}])
    run("undo", run("apply")["run"], *only)
    assert kinds(run("apply")) == ["contested"] and cloud.tags(vm.data[0]) == {"cost-center": "7"}
    run("apply", "--resume")
    assert kinds(run("apply")) == ["conflict"] and cloud.tags(vm.data[0]) == {"CostCenter": "7"}


def test_a_spelling_that_keeps_coming_back_is_not_fought_over(cloud, run):
    disk = cloud.vm({}, os={}, data=[{"cost-center": "7"}]).data[0]
    moved = []
    for _ in range(3):
        report = run("apply")
        moved.append(cloud.tags(disk) == {"CostCenter": "7"})
        cloud.set_tags(disk, {"cost-center": "7"})
    assert moved == [True, True, False] and kinds(report) == ["contested"]


def test_where_the_new_key_is_refused_the_old_one_stays(cloud, run):
    disk = cloud.vm({}, os={}, data=[{"cost-center": "7"}]).data[0]
    cloud.fail(lambda call: call.write and "CostCenter" in call.tags, Refuse(403, "Denied"), None)
    assert "not-moved" in [failure["code"] for failure in run("apply", exit=1)["failures"]]
    assert cloud.tags(disk) == {"cost-center": "7"}


def test_explain_does_not_call_a_snapshots_old_value_wanted(cloud, run, tagfollow, policy):
    policy('follow = ["os", "snapshot"]\nenforce = "Cost"')
    vm = cloud.vm({"Cost": "1"}, os={"Cost": "0"})
    snapshot = cloud.snapshot(vm.os)
    run("apply")
    cloud.tag(vm.id, Cost="2")
    run("apply")
    said = tagfollow("explain", *cloud.scope, snapshot).out.partition("To stop writes")[0]
    assert "keeps the value that it has, though its disk's tag now says 2" in said and "wanted" not in said
    assert "took it over, from another value" in tagfollow("explain", *cloud.scope, vm.os).out


@pytest.mark.parametrize("at_first", [{"CostCenter": "1"}, {}])
def test_a_value_that_was_copied_while_its_disk_was_detached_stays_the_disks_own(cloud, run, policy, at_first):
    policy('detached_disks = true\n[keys]\nCostCenter = ["cost-center"]')
    vm, disk = cloud.vm(at_first, os={}), cloud.disk({"cost-center": "7"})
    copying = run("apply")["run"]
    assert cloud.tags(disk) == {"cost-center": "7", "CostCenter": "7"}
    cloud.attach(vm, disk)
    run("apply")
    cloud.tag(vm.id, CostCenter="1")
    assert kinds(run("apply")) == ["conflict"] and cloud.tags(disk) == {"CostCenter": "7"}
    run("undo", copying, exit=1), run("release")
    assert cloud.tags(disk) == {"CostCenter": "7"}
