"""`plan`, `report`, `explain`, `status`, `apply` and a sweep agree, and one `apply` is enough."""

import time

import pytest

from deployments import deploy
from samples import sample
from tagfollow_cli.fleet.fleet import Fleet
from tagfollow_sandbox import Refuse, Run

SNAPSHOTS = 'follow = ["os", "data", "snapshot"]\n'
RESPELL = 'keys.CC = ["cc_x"]\n'


@pytest.fixture
def run(cloud, tagfollow, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")

    def run(command, *arguments, exit=0):
        yes = ["--yes"] if command in ("apply", "undo") else []
        return tagfollow(command, cloud.name, *arguments, *yes, "--format", "json", exit=exit).json

    return run


@pytest.fixture
def apply_as_planned(run):
    """Apply once, check that this made the planned changes and left none, and return those changes."""

    def apply():
        planned = changes(run("plan"))
        assert changes(run("apply")) == planned and changes(run("plan")) == []
        return [row[1:] for row in planned]

    return apply


def changes(report):
    return sorted((row["resource"], row["key"], row["before"], row["after"]) for row in report["changes"])


def after(run, resource):
    return {row["resource"]: row["after"] for row in run("report", "--key", "CC")["rows"]}[resource.lower()]


def pin(resource, value="2"):
    return f'[[pin]]\nresources = ["{resource}"]\ntags.CC = "{value}"\n'


def disk_filter(cloud):
    type = "volume" if cloud.name == "aws" else "Microsoft.Compute/disks"
    return f'[[pin]]\nmatch = {{ type = "{type}", tags.Tier = "gold" }}\ntags.CC = "2"\n'


def refuse_writes(cloud, resource, status=403, code="Denied"):
    cloud.fail(
        lambda call: call.write and resource.lower() in map(str.lower, call.resources), Refuse(status, code), None
    )


@pytest.mark.usefixtures("pins_on_vms")
def test_a_pin_on_a_vm_reaches_its_disk_and_snapshot_in_every_command(cloud, run, tagfollow, policy):
    vm = cloud.vm({"CC": "1"}, os={})
    snapshot = cloud.snapshot(vm.os)
    policy(SNAPSHOTS + pin(vm.id))
    (explained,) = tagfollow("explain", vm.os, "--format", "json").json["resources"]
    assert [change["after"] for change in explained["plan"]["changes"]] == ["2"]
    assert after(run, vm.os) == after(run, snapshot) == "2"
    planned = run("plan", "--out", "plan.json")
    applied = run("apply", "--plan", "plan.json")
    assert changes(applied) == changes(planned) and applied["findings"] == []
    assert cloud.tags(vm.id) == cloud.tags(vm.os) == cloud.tags(snapshot) == {"CC": "2"}


@pytest.mark.usefixtures("pins_on_vms")
def test_a_run_for_one_vm_keeps_the_pin_on_that_vm_and_on_no_other(cloud, run, policy):
    chosen, other = (cloud.vm({"CC": "1"}, os={}) for _ in range(2))
    policy(pin(chosen.id) + pin(other.id))
    run("apply", "--vm", chosen.id)
    assert [cloud.tags(id) for id in (chosen.id, chosen.os, other.id)] == [{"CC": "2"}, {"CC": "2"}, {"CC": "1"}]


@pytest.mark.usefixtures("pins_on_vms")
def test_a_disk_keeps_following_its_vm_when_the_pin_on_that_vm_is_refused(cloud, run, policy):
    vm = cloud.vm({"CC": "1"}, os={})
    policy(pin(vm.id))
    refuse_writes(cloud, vm.id)
    run("apply", exit=1)
    assert cloud.tags(vm.os) == {"CC": "1"}


@pytest.mark.parametrize("cloud", ["azure"], indirect=True)
def test_a_pin_on_a_resource_group_is_inherited_in_the_same_run(cloud, apply_as_planned, policy):
    vm = cloud.vm({}, os={})
    policy('inherit.resource_group = ["CC"]\n' + pin(cloud.group()))
    apply_as_planned()
    assert cloud.tags(vm.os) == {"CC": "2"}


@pytest.mark.parametrize(
    ("own", "mode", "planned", "result"),
    [
        ({}, "merge", [("CC", "2", "1")], "1"),
        ({"CC": "9"}, "merge", [], "2"),
        ({"CC": "9"}, "copy", [("CC", "2", "1")], "1"),
    ],
)
def test_a_dropped_pin_gives_way_to_the_vm_in_one_change(
    cloud, run, apply_as_planned, policy, own, mode, planned, result
):
    disk = cloud.vm({"CC": "1"}, data=[own]).data[0]
    policy(pin(disk))
    run("apply")
    policy(f'mode = "{mode}"')
    assert after(run, disk) == result
    assert apply_as_planned() == planned and cloud.tags(disk) == {"CC": result}


def test_a_filter_is_matched_against_the_tags_that_a_disk_will_have(cloud, run, apply_as_planned, policy):
    policy(disk_filter(cloud))
    vm = cloud.vm({"Tier": "gold", "CC": "1"}, os={})
    assert run("plan")["notes"] == []
    assert apply_as_planned() == [("CC", None, "2"), ("Tier", None, "gold")]
    cloud.tag(vm.id, Tier="iron")
    assert apply_as_planned() == [("CC", "2", "1"), ("Tier", "gold", "iron")]


def refuse_key(cloud, key, times=None):
    code = "TagPolicyViolation" if cloud.name == "aws" else "RequestDisallowedByPolicy"
    cloud.fail(lambda call: call.write and key in call.tags, Refuse(403, code), times)


def test_a_filters_pin_is_not_written_if_the_tag_that_would_match_is_refused(cloud, run, policy):
    policy(disk_filter(cloud))
    disk = cloud.vm({"Tier": "gold"}, os={"Tier": "gold", "CC": "2"}, data=[{"CC": "own"}]).data[0]
    refuse_key(cloud, "Tier")
    assert "not-matched" in [failure["code"] for failure in run("apply", exit=1)["failures"]]
    assert cloud.tags(disk) == {"CC": "own"}


def test_a_new_filter_leaves_alone_a_disk_that_stops_matching_in_the_same_run(cloud, run, apply_as_planned, policy):
    vm = cloud.vm({"Tier": "gold"}, data=[{"CC": "own"}])
    run("apply")
    cloud.tag(vm.id, Tier="iron")
    policy(disk_filter(cloud))
    apply_as_planned()
    assert cloud.tags(vm.data[0]) == {"CC": "own", "Tier": "iron"}


def test_no_value_moves_into_a_key_that_a_filter_is_about_to_pin(cloud, apply_as_planned, policy):
    disk = cloud.vm({"Tier": "gold"}, data=[{"cc_x": "own"}]).data[0]
    policy(RESPELL + disk_filter(cloud))
    apply_as_planned()
    assert cloud.tags(disk) == {"cc_x": "own", "Tier": "gold", "CC": "2"}


def test_a_pin_may_not_set_another_spelling_of_the_key_that_a_filter_reads(tagfollow, policy):
    policy(RESPELL + '[[pin]]\nmatch = { type = "volume", tags.CC = "1" }\ntags.cc_x = "2"')
    assert "no pin may set that key" in tagfollow("plan", "aws", exit=2).err


def test_a_key_gets_the_room_that_a_move_frees(cloud, apply_as_planned, policy):
    others = {f"k{n}": "v" for n in range(48)}
    disk = cloud.vm({"CC": "1", "Z": "1"}, data=[others | {"cc_x": "1"}]).data[0]
    policy(RESPELL)
    apply_as_planned()
    assert cloud.tags(disk) == others | {"CC": "1", "Z": "1"}


def test_an_event_on_a_vm_keeps_the_pins_on_its_disks(cloud, replay, policy):
    policy(disk_filter(cloud))
    vm = cloud.vm({"Tier": "gold"}, os={})
    replay(cloud.event(vm))
    assert cloud.tags(vm.os) == {"Tier": "gold", "CC": "2"}


def test_a_pin_is_kept_on_a_disk_whose_vm_is_left_alone(cloud, apply_as_planned, policy):
    vm = cloud.vm({"tagfollow:skip": "true", "Team": "a"}, os={})
    policy(pin(vm.os))
    assert apply_as_planned() == [("CC", None, "2")]


@pytest.fixture
def freed_key(cloud, run, policy):
    """A disk whose `CC` is our copy and no longer desired, while its own value waits under a wrong spelling."""
    vm = cloud.vm({"CC": "1"}, os={}, data=[{"cc_x": "777"}])
    run("apply")
    cloud.set_tags(vm.id, {})
    policy(RESPELL)
    return vm.data[0]


def test_a_value_moves_into_a_key_that_the_same_run_frees_and_stays_the_disks_own(
    cloud, run, apply_as_planned, freed_key
):
    assert after(run, freed_key) == "777"
    apply_as_planned()
    run("apply")
    assert cloud.tags(freed_key) == {"CC": "777"}


def test_undoing_such_a_move_replaces_the_value_only_once_its_old_key_has_it_again(cloud, run, freed_key):
    moved = run("apply")["run"]
    refuse_key(cloud, "cc_x", times=1)
    run("undo", moved, exit=1)
    assert cloud.tags(freed_key) == {"CC": "777"}
    run("undo", moved)
    assert cloud.tags(freed_key) == {"CC": "1", "cc_x": "777"}
    run("apply", "--resume")
    assert cloud.tags(freed_key) == {"CC": "777"}


@pytest.mark.parametrize("cloud", ["azure"], indirect=True)
def test_a_refused_move_into_a_freed_key_of_another_case_keeps_the_value(cloud, run, policy):
    vm = cloud.vm({"cc": "1"}, os={}, data=[{"cc_x": "777"}])
    run("apply")
    cloud.set_tags(vm.id, {})
    policy(RESPELL)
    cloud.fail(lambda call: call.write and not call.removes, Refuse(403, "Denied"), None)
    run("apply", exit=1)
    assert cloud.tags(vm.data[0]) == {"cc": "1", "cc_x": "777"}


def test_a_plan_waits_for_a_settled_read_to_show_a_move(cloud, run, policy, monkeypatch):
    disk = cloud.vm({"CC": "1"}, data=[{"cc_x": "1"}]).data[0]
    run("apply")
    policy(RESPELL)
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "60")
    later = time.time() + 61
    monkeypatch.setattr(Fleet, "wait", lambda *_: monkeypatch.setattr("time.time", lambda: later))
    assert changes(run("plan")) == [(disk.lower(), "cc_x", "1", None)]


@pytest.mark.parametrize(("status", "code", "expected"), [(403, "Denied", {"CC": "1"}), (500, "InternalError", {})])
def test_a_snapshot_gets_no_value_that_its_disk_never_had(cloud, run, policy, status, code, expected):
    """After a refusal it records the disk as it is. After a write that may yet land, it waits."""
    vm = cloud.vm({"CC": "1"}, os={})
    run("apply")
    cloud.tag(vm.id, CC="2")
    snapshot = cloud.snapshot(vm.os)
    policy(SNAPSHOTS)
    refuse_writes(cloud, vm.os, status, code)
    run("apply", exit=1)
    assert cloud.tags(snapshot) == expected


def test_a_sweep_refreshes_an_os_disk_that_also_has_a_wrong_spelling(azure, monkeypatch, tmp_path):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    vm = azure.vm({"CC": "1"}, os={"CC": "2", "cc_x": "2"})
    deployed = deploy(azure, monkeypatch, tmp_path)
    deployed.policy = RESPELL + 'include = ["*", "CC"]\n'
    deployed.sweep()
    assert azure.tags(vm.os) == {"CC": "1"}


def test_sweep_limit_counts_every_resource_that_changes_and_admits_disks_first(cloud, monkeypatch, tmp_path):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    deployed = deploy(cloud, monkeypatch, tmp_path)
    deployed.policy = SNAPSHOTS + "sweep_limit = 10"
    vms = [cloud.vm({"CC": "1"}, os={}) for _ in range(12)]
    deployed.sweep(), deployed.sweep()
    disks, snapshots = [vm.os for vm in vms], [cloud.snapshot(vm.os) for vm in vms * 2]
    for vm in vms:
        cloud.tag(vm.id, CC="2")

    def tagged(ids):
        return sum(cloud.tags(id) == {"CC": "2"} for id in ids)

    progress = [(deployed.sweep(), tagged(disks), tagged(snapshots))[1:] for _ in range(4)]
    assert progress == [(10, 0), (12, 8), (12, 18), (12, 24)]


def test_a_locked_disk_and_its_snapshots_do_not_use_up_the_limit_of_every_sweep(aws, replay, policy, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    policy(SNAPSHOTS + "sweep_limit = 3")
    refuse_writes(aws, locked := aws.vm({"CC": "1"}).os)
    for _ in range(3):
        aws.snapshot(locked)
    replay(sample("aws/scheduled"), exit=1)
    disk = aws.vm({"CC": "1"}, os={"CC": "1"}).os
    snapshots = [aws.snapshot(disk) for _ in range(3)]
    replay(sample("aws/scheduled"))
    assert [aws.tags(snapshot) for snapshot in snapshots] == [{"CC": "1"}] * 3


@pytest.mark.parametrize("cloud", ["azure"], indirect=True)
def test_a_refused_pin_on_a_group_does_not_keep_a_sweep_from_its_disks(cloud, monkeypatch, tmp_path):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    deployed = deploy(cloud, monkeypatch, tmp_path)
    deployed.policy = 'sweep_limit = 3\ninherit.resource_group = ["CC"]\n' + pin(cloud.group())
    *_, vm = (cloud.vm({}, os={}) for _ in range(6))
    refuse_writes(cloud, cloud.group())
    deployed.sweep()
    cloud.tag(vm.id, Team="a")
    deployed.sweep()
    assert cloud.tags(vm.os) == {"Team": "a"}


@pytest.mark.usefixtures("pins_on_vms")
def test_an_unanswered_pin_on_a_vm_does_not_hold_up_its_disks_other_keys(cloud, run, policy):
    vm = cloud.vm({"Team": "a"}, os={})
    policy(pin(vm.id))
    refuse_writes(cloud, vm.id, 500, "InternalError")
    run("apply", exit=1)
    assert cloud.tags(vm.os) == {"Team": "a"}


@pytest.mark.parametrize("cloud", ["aws"], indirect=True)
def test_a_pinned_disk_is_not_planned_without_a_vm_that_could_not_be_read(cloud, run, replay, policy):
    vm = cloud.vm({"Tier": "iron"}, os={"Tier": "gold", "CC": "own"})
    policy(disk_filter(cloud))
    cloud.fail(lambda call: call.action == "DescribeInstances", Refuse(403, "Denied"), None)
    run("apply", exit=1)
    replay({"tagfollow": {"scope": cloud.region, "resources": [vm.os], "pins": True}}, exit=1)
    assert cloud.writes == []


@pytest.mark.parametrize("cloud", ["azure"], indirect=True)
def test_a_worker_does_not_pin_a_disk_whose_vm_it_cannot_read(cloud, replay, policy):
    vm = cloud.vm({"Tier": "iron"}, os={"Tier": "gold", "CC": "own"})
    policy(disk_filter(cloud))
    cloud.fail(lambda call: vm.id.lower() in map(str.lower, call.resources), Refuse(403, "AuthorizationFailed"), None)
    replay({"tagfollow": {"scope": cloud.subscription, "resources": [vm.os.lower()], "pins": True}}, exit=1)
    assert cloud.writes == []


def test_one_sweep_tags_a_disk_that_was_refused_before_and_its_snapshot(cloud, monkeypatch, tmp_path):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    deployed = deploy(cloud, monkeypatch, tmp_path)
    deployed.policy, vm = SNAPSHOTS, cloud.vm({"CC": "1"}, os={})
    cloud.fail(lambda call: call.write and call.service in ("ec2", "arm"), Refuse(403, "Denied"))
    deployed.sweep()
    snapshot = cloud.snapshot(vm.os)
    assert cloud.tags(vm.os) == {}
    deployed.sweep()
    assert cloud.tags(vm.os) == cloud.tags(snapshot) == {"CC": "1"}


def test_a_key_goes_on_following_after_a_pin_that_never_matched(cloud, run, policy):
    vm = cloud.vm({"CC": "1"}, data=[{"CC": "1"}])
    run("apply")
    policy(disk_filter(cloud))
    cloud.tag(vm.id, Tier="gold")
    refuse_key(cloud, "Tier")
    run("apply", exit=1)
    cloud.set_tags(vm.id, {"CC": "3"})
    run("apply")
    assert cloud.tags(vm.data[0]) == {"CC": "3"}


def test_a_pinned_disk_that_is_detached_during_a_sweep_keeps_its_record(aws, tagfollow, replay, policy, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    vm = aws.vm({"Team": "a"}, data=[{"Tier": "gold"}])
    disk = vm.data[0]
    policy(disk_filter(aws))
    tagfollow("apply", "aws", "--yes")
    aws.calls.clear()

    def is_read_after_its_vm(call):
        return call.action == "DescribeVolumes" and any(each.action == "DescribeInstances" for each in aws.calls)

    aws.fail(is_read_after_its_vm, Run(lambda: aws.detach(vm, disk)))
    assert replay(sample("aws/scheduled"))["missing"] == [disk]
    tagfollow("release", "aws", "--yes")
    assert aws.tags(disk) == {"Tier": "gold"}


def test_status_counts_an_undone_default_on_a_detached_disk(cloud, run, policy):
    policy('detached_disks = true\ndefaults."*".CC = "900"')
    cloud.disk()
    run("undo", run("apply")["run"])
    assert [place["undone"] for place in run("status", exit=3)["places"]] == [1]
    run("apply", "--resume")
    assert [place["undone"] for place in run("status")["places"]] == [0]


@pytest.mark.parametrize("chosen", [False, True])
def test_an_instance_that_is_removed_during_the_review_does_not_fail_a_saved_plan(cloud, run, chosen):
    stays, goes = (cloud.vm({"CC": "1"}, os={}) for _ in range(2))
    run("plan", "--out", "plan.json", *(["--vm", stays.id, "--vm", goes.id] if chosen else []))
    cloud.delete(goes.id)
    if cloud.name == "azure":
        cloud.delete(goes.os)
    report = run("apply", "--plan", "plan.json")
    assert goes.os.lower() in report["missing"] and cloud.tags(stays.os) == {"CC": "1"}
    assert "stale" not in [finding["kind"] for finding in report["findings"]]


@pytest.mark.parametrize("cloud", ["azure"], indirect=True)
def test_a_disk_that_is_still_being_deleted_with_its_vm_is_missing_too(cloud, run):
    vm = cloud.vm({"CC": "1"}, os={})
    run("plan", "--out", "plan.json")
    cloud.body(vm.id)["properties"]["provisioningState"] = "Deleting"
    assert run("apply", "--plan", "plan.json")["missing"] == [vm.os.lower()]
