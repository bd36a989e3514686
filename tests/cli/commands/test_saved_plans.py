"""`plan --out`, `apply --plan`, and the question that binds a command to what it showed."""

import json
from pathlib import Path

import pytest

from tagfollow_sandbox import Refuse


@pytest.fixture
def save(cloud, tagfollow):
    return lambda *arguments: tagfollow("plan", cloud.name, *cloud.scope, "--out", "plan.json", *arguments)


@pytest.fixture
def apply(cloud, tagfollow):
    def apply(*arguments, exit=0):
        return tagfollow("apply", cloud.name, "--plan", "plan.json", "--format", "json", *arguments, exit=exit)

    return apply


def stale(report):
    return [(row["key"], row["value"], row["wanted"]) for row in report["findings"] if row["kind"] == "stale"]


def test_the_file_has_a_line_for_each_change_and_applying_it_twice_writes_once(cloud, save, apply):
    vm = cloud.vm({"Cost": "200", "Team": "a"}, os={}, data=[{"Cost": "100"}])
    save("--take-over", "Cost")
    text = Path("plan.json").read_text()
    assert len(json.loads(text)["changes"]) == text.count('\n    {"resource"') == 4 and not cloud.writes
    assert len(apply().json["changes"]) == 4
    assert cloud.tags(vm.data[0]) == {"Cost": "200", "Team": "a"}
    again = apply().json
    assert again["changes"] == again["findings"] == []


def test_a_change_that_is_not_in_the_file_is_counted_and_leaves_no_claim(cloud, save, apply, replay):
    vm = cloud.vm({"Cost": "200", "Team": "a"}, os={"Cost": "200", "Team": "a"}, data=[{"Cost": "200"}])
    save("--take-over", "Cost")
    cloud.tag(vm.data[0], Cost="legal-hold")
    assert "not approved: 1 change" in apply().json["notes"][0]
    replay(cloud.event(vm))
    assert cloud.tags(vm.data[0]) == {"Cost": "legal-hold", "Team": "a"}


def test_a_row_that_a_reviewer_deletes_is_not_made(cloud, save, apply):
    vm = cloud.vm({"Cost": "200", "Team": "a"}, os={})
    save()
    plan = json.loads(Path("plan.json").read_text())
    Path("plan.json").write_text(json.dumps(plan | {"changes": plan["changes"][1:]}), "utf-16")
    apply()
    assert cloud.tags(vm.os) == {"Team": "a"}


def test_a_change_is_stale_when_its_vm_or_its_value_has_changed_and_missing_when_its_disk_is_gone(cloud, save, apply):
    vm = cloud.vm({"A": "1", "B": "1", "C": "1", "D": "1"}, os={})
    other = cloud.vm({"E": "1"}, os={"E": "1"}, data=[{}])
    save()
    cloud.tag(vm.id, A="2")
    cloud.tag(vm.os, B="own", C="1")
    cloud.delete(other.data[0])
    report = apply(exit=1).json
    assert sorted(stale(report)) == [("A", None, "1"), ("B", "own", "1")]
    assert report["missing"] == [other.data[0].lower()]
    assert cloud.tags(vm.os) == {"B": "own", "C": "1", "D": "1"}


def test_a_refused_change_is_a_failure_and_not_also_stale(cloud, save, apply):
    cloud.vm({"A": "1"}, os={})
    save()
    cloud.fail(lambda call: call.write and call.service in ("ec2", "arm"), Refuse(403, "Denied"), None)
    report = apply(exit=1).json
    assert [row["code"] for row in report["failures"]] == ["Denied"] and not stale(report)


def test_a_snapshot_does_not_get_the_value_of_a_disks_change_that_was_withheld(cloud, save, apply, policy):
    policy('follow = ["os", "snapshot"]')
    vm = cloud.vm({"A": "1"}, os={})
    snapshot = cloud.snapshot(vm.os)
    save()
    plan = json.loads(Path("plan.json").read_text())
    rows = [row for row in plan["changes"] if row["role"] == "snapshot"]
    Path("plan.json").write_text(json.dumps(plan | {"changes": rows}))
    assert stale(apply(exit=1).json) == [("A", None, "1")] and cloud.tags(snapshot) == {}


def test_the_policy_is_compared_by_what_it_says_and_its_path_is_remembered(cloud, save, apply):
    vm = cloud.vm({"A": "1", "B": "1"}, os={})
    Path("policy.toml").write_text('include = ["A"]')
    save("--policy", "policy.toml")
    Path("policy.toml").write_text('include = ["A", "B"]')
    assert "another policy" in apply(exit=2).err and not cloud.writes
    Path("policy.toml").write_bytes(b'# reviewed\r\ninclude = "A"\r\n')
    apply()
    assert cloud.tags(vm.os) == {"A": "1"}


@pytest.mark.parametrize("option", [["--take-over", "A"], ["--resume"], ["--follow", "os"], ["--resource-group", "x"]])
def test_what_the_file_decides_cannot_be_given_again(save, apply, option):
    save()
    assert f"{option[0]} comes from the saved plan" in apply(*option, exit=2).err


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-20], "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version"),
        (lambda text: text.replace('"run"', '"only": 1, "run"'), "only"),
        (lambda text: text.replace('"cloud": "', '"cloud": "x'), "is a plan for x"),
        (lambda text: text.replace('"place": "', '"place": "x'), "not among its places"),
        (lambda text: "[" * 100_000, "plan.json"),
    ],
)
def test_a_damaged_file_is_refused_before_any_write(cloud, save, apply, damage, cause):
    cloud.vm({"A": "1"}, os={})
    save()
    Path("plan.json").write_text(damage(Path("plan.json").read_text()))
    assert cause in apply(exit=2).err and not cloud.writes


def test_places_come_from_the_file_and_one_that_is_left_out_is_not_called_done(aws, tagfollow):
    near, far, unplanned = (aws.vm({"A": "1"}, region=region) for region in (None, "us-east-2", "us-west-2"))
    tagfollow("plan", "aws", "--region", aws.region, "--region", "us-east-2", "--out", "plan.json")
    narrowed = "--region", aws.region, "--region", "us-west-2"
    report = tagfollow("apply", "aws", "--plan", "plan.json", *narrowed, "--format", "json", exit=1).json
    assert [row["resource"] for row in report["findings"]] == [far.os] and aws.tags(near.os) == {"A": "1"}
    tagfollow("apply", "aws", "--plan", "plan.json")
    assert (aws.tags(far.os), aws.tags(unplanned.os)) == ({"A": "1"}, {})


def test_a_folder_that_does_not_exist_is_refused_before_the_fleet_is_read(aws, tagfollow):
    assert "--out nowhere/plan.json" in tagfollow("plan", "aws", "--out", "nowhere/plan.json", exit=2).err
    assert not aws.reads


def test_the_question_binds_apply_to_what_it_showed(cloud, tagfollow, terminal):
    vm = cloud.vm({"A": "1", "B": "1"}, os={})
    terminal(lambda: cloud.tag(vm.id, B="typo", C="unseen") or "y")
    report = tagfollow("apply", cloud.name, *cloud.scope, "--format", "json", exit=1)
    assert cloud.tags(vm.os) == {"A": "1"} and "not approved: 2 changes" in report.err


@pytest.mark.parametrize("command", [["undo", "--since", "1h"], ["release"]])
def test_the_question_binds_undo_and_release_too(cloud, tagfollow, terminal, command):
    shown, late = cloud.vm({"A": "1"}, os={}), cloud.vm({"A": "1"}, os={})
    tagfollow("apply", cloud.name, *cloud.scope, "--yes")
    cloud.tag(late.os, **{"tagfollow:skip": "yes"})
    terminal(lambda: cloud.untag(late.os, "tagfollow:skip") or "y")
    tagfollow(command[0], cloud.name, *command[1:], *cloud.scope)
    assert (cloud.tags(shown.os), cloud.tags(late.os)) == ({}, {"A": "1"})


def test_a_snapshot_is_planned_with_the_value_that_is_about_to_be_pinned_on_its_disk(cloud, save, apply, policy):
    disk = cloud.vm({"Cost": "1"}, data=[{"Cost": "5"}]).data[0]
    snapshot = cloud.snapshot(disk)
    policy(f'follow = ["data", "snapshot"]\n[[pin]]\nresources = ["{disk}"]\ntags.Cost = "77"')
    save()
    assert stale(apply().json) == []
    assert cloud.tags(snapshot) == {"Cost": "77"}
