"""Pins that match their resources, through the command line and both functions."""

import json

import pytest

from deployments import deploy
from tagfollow.engine import pins
from tagfollow.ledger.store import Stored
from tagfollow.policy.model import Policy
from tagfollow_sandbox import Refuse
from world import Rows

NETWORKS = {"aws": "subnet", "azure": "Microsoft.Network/virtualNetworks"}
DISKS = {"aws": "volume", "azure": "Microsoft.Compute/disks"}
PUBLIC, PINNED = {"Tier": "public"}, {"Tier": "public", "Role": "elb"}


def filters(types=NETWORKS, match=PUBLIC, **tags):
    """For both clouds at once."""
    return [{"match": {"type": type, "tags": match}, "tags": tags or {"Role": "elb"}} for type in types.values()]


def lists_networks(call):
    is_unfiltered = call.action == "DescribeSubnets" and "Filter.1.Name" not in call.parameters
    return is_unfiltered or call.action.endswith("subscriptions/resources/read")


@pytest.fixture(autouse=True)
def no_wait(monkeypatch, policy):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    policy(json.dumps({"pin": filters()}))


@pytest.fixture
def run(cloud, tagfollow):
    def run(verb, *arguments, exit=0):
        yes = [] if verb == "plan" or "--plan" in arguments else ["--yes"]
        return tagfollow(verb, cloud.name, *arguments, *yes, "--format", "json", exit=exit).json

    return run


def test_a_resource_that_stops_matching_loses_only_what_the_pin_added(cloud, run, policy):
    policy(json.dumps({"pin": filters(match={"tier": "PUB*", "Net": ["a", "b"]}, Role="elb", Same="1")}))
    cloud.page_size = 1
    half, disk = cloud.subnet(PUBLIC), cloud.disk(PUBLIC | {"Net": "a"})
    subnet = cloud.subnet(PUBLIC | {"Net": "b", "Same": "1"})
    assert {row["resource"] for row in run("apply")["changes"]} == {subnet.lower()}
    assert [cloud.tags(id).get("Role") for id in (half, disk, subnet)] == [None, None, "elb"]
    assert run("apply")["changes"] == []
    cloud.untag(subnet, "Net")
    run("apply")
    assert cloud.tags(subnet) == PUBLIC | {"Same": "1"}


def test_a_list_that_fails_is_a_failure_and_takes_nothing_away(cloud, run):
    subnet, vm = cloud.subnet(PUBLIC), cloud.vm({"Team": "a"}, os={})
    run("apply")
    cloud.tag(vm.id, Team="b")
    cloud.fail(lists_networks, Refuse(403, "Denied"), None)
    assert [row["code"] for row in run("apply", exit=1)["failures"]] == ["Denied"]
    assert (cloud.tags(subnet), cloud.tags(vm.os)) == (PINNED, {"Team": "b"})


def test_a_list_that_leaves_a_resource_out_takes_nothing_away(cloud, run, monkeypatch):
    subnet = cloud.subnet(PUBLIC)
    run("apply")
    target = {"aws": "tagfollow_aws.ec2.cloud.Ec2", "azure": "tagfollow_azure.arm.cloud.Arm"}[cloud.name]
    monkeypatch.setattr(f"{target}.of_type", lambda *_: iter(()))
    assert run("apply")["changes"] == [] and cloud.tags(subnet) == PINNED


def test_a_filter_costs_no_call_in_the_other_cloud_or_for_one_vm(cloud, run, policy):
    vm = cloud.vm({})
    cloud.subnet(PUBLIC)
    run("plan", "--vm", vm.id)
    policy(json.dumps({"pin": filters({name: type for name, type in NETWORKS.items() if name != cloud.name})}))
    assert run("plan")["notes"] == [] and not any(map(lists_networks, cloud.calls))


def test_a_filter_that_matches_nothing_is_noted_even_after_its_match_was_deleted(cloud, run):
    subnet = cloud.subnet(PUBLIC)
    run("apply"), run("plan", "--fail-on", "unmatched")
    cloud.delete(subnet)
    report = run("plan", "--fail-on", "unmatched", exit=3)
    assert report["missing"] == [] and f'"Tier" matches no {NETWORKS[cloud.name]} that' in report["notes"][0]


def test_filters_that_disagree_are_ambiguous_and_a_pin_by_name_settles_it(cloud, run, policy):
    subnet, rivals = cloud.subnet(PUBLIC), [*filters(Role="a"), *filters(Role="b")]
    policy(json.dumps({"pin": rivals}))
    assert [row["kind"] for row in run("apply")["findings"]] == ["ambiguous"] and cloud.tags(subnet) == PUBLIC
    policy(json.dumps({"pin": [*rivals, {"resources": subnet, "tags": {"Role": "elb"}}]}))
    assert run("apply")["findings"] == [] and cloud.tags(subnet) == PINNED


def test_on_a_followed_disk_it_wins_its_key_and_gives_it_back(cloud, run, tagfollow, policy):
    policy(json.dumps({"pin": filters(DISKS)}))
    vm = cloud.vm({"Role": "web"}, os=PUBLIC)
    assert "wanted by a pin whose filter it matches" in tagfollow("explain", vm.id).out
    run("apply")
    assert run("apply")["changes"] == [] and cloud.tags(vm.os) == PINNED
    cloud.untag(vm.os, "Tier")
    run("apply")
    assert cloud.tags(vm.os) == {"Role": "web"}


def test_explain_pause_undo_and_release_cover_a_match(cloud, run, tagfollow):
    subnet = cloud.subnet(PUBLIC)
    assert "next: + Role = elb" in tagfollow("explain", subnet).out
    tagfollow("pause", cloud.name, subnet)
    assert run("apply")["changes"] == []
    tagfollow("unpause", cloud.name, subnet)
    run("undo", run("apply")["run"])
    assert [row["kind"] for row in run("apply")["findings"]] == ["contested"] and cloud.tags(subnet) == PUBLIC
    run("apply", "--resume")
    assert cloud.tags(subnet) == PINNED
    run("release")
    assert cloud.tags(subnet) == PUBLIC


def test_a_saved_plan_reaches_only_what_matched_then_and_still_does(cloud, run):
    kept, left = cloud.subnet(PUBLIC), cloud.subnet(PUBLIC)
    run("plan", "--out", "plan.json")
    late = cloud.subnet(PUBLIC)
    cloud.untag(left, "Tier")
    assert [row["kind"] for row in run("apply", "--plan", "plan.json", exit=1)["findings"]] == ["stale"]
    assert [cloud.tags(id) for id in (kept, left, late)] == [PINNED, {}, PUBLIC]


def test_a_sweep_queues_matches_and_at_last_forgets_those_that_went(cloud, monkeypatch, tmp_path):
    deployed = deploy(cloud, monkeypatch, tmp_path)
    deployed.policy = json.dumps({"pin": filters()})
    changed, deleted = cloud.subnet(PUBLIC), cloud.subnet(PUBLIC)
    deployed.sweep()
    assert cloud.tags(changed) == cloud.tags(deleted) == PINNED
    cloud.tag(changed, Tier="private"), cloud.delete(deleted)
    deployed.sweep(), deployed.sweep()
    assert cloud.tags(changed) == {"Tier": "private"} and list(deployed.ledger.scan("pin")) == []


def test_queued_work_writes_to_an_azure_id_in_its_own_letter_case(azure, monkeypatch, tmp_path):
    deployed, written = deploy(azure, monkeypatch, tmp_path), []
    deployed.policy = json.dumps({"pin": filters()})
    network = azure.create(NETWORKS["azure"], "Hub-VNet", tags=PUBLIC)
    monkeypatch.setattr("tagfollow_azure.arm.api.ArmApi.tag", lambda _, id, *rest: written.append(id))
    deployed.sweep()
    assert written == [network]


def test_a_match_stays_in_the_index_while_a_worker_may_be_claiming_it():
    ledger = Rows()
    ledger.put("pin", dict.fromkeys(["subnet-1", "subnet-2"], Stored().encode()))
    pins.prune(None, ledger, Policy(), unseen=[], matched=["subnet-1"])
    assert [row.key for row in ledger.scan("pin")] == ["subnet-1"]


def test_a_filter_on_images_passes_over_another_accounts(aws, tagfollow, policy):
    snapshot = aws.snapshot(aws.disk())
    ours, theirs = aws.image_from(snapshot, PUBLIC), aws.image_from(snapshot, PUBLIC, owner="999999999999")
    policy(json.dumps({"pin": filters({"aws": "image"})}))
    tagfollow("apply", "aws", "--yes")
    assert (aws.tags(ours), aws.tags(theirs)) == (PINNED, PUBLIC)
