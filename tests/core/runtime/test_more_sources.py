"""Images, detached disks and inherited tags, through both handlers behind a simulated queue."""

import json
from contextlib import ExitStack

import pytest
from azure.core.exceptions import ServiceRequestError

from samples import sample
from tagfollow.cloud.pace import RETRIES
from tagfollow.ledger import journal
from tagfollow.runtime import sweep
from tagfollow_sandbox import Refuse
from tagfollow_sandbox.aws import backups
from tagfollow_sandbox.simulation import simulated
from world import Rows

INHERIT = '[inherit]\nresource_group = ["Cost"]\nsubscription = ["Owner"]\n'
EVERYTHING = (
    'follow = ["os", "snapshot", "image", "restore_point"]\ndetached_disks = true\n[defaults."*"]\nOwner = "it"'
)


@pytest.fixture
def deploy(policy):
    with ExitStack() as stack:

        def start(cloud, text):
            policy(text)
            start.ledger = Rows()
            start.ledger.name = "memory"
            return stack.enter_context(simulated(cloud, start.ledger))

        yield start


def about(name, subject=None):
    (event,) = sample(f"azure/{name}.eventgrid")
    return event | {"subject": subject or event["subject"]}


def hour(deployed):
    deployed.queue.sweep()
    deployed.run(3600)


@pytest.mark.parametrize("name", ["cloudtrail-create-image", "ami-available"])
def test_an_ami_and_its_snapshot_are_tagged_before_the_builder_goes(aws, deploy, name):
    deployed, vm = deploy(aws, 'follow = ["image"]'), aws.vm({"Team": "a"})
    deployed.send(sample(f"aws/{name}", image=(image := aws.image(vm))))
    deployed.run(5)
    assert aws.tags(image) == aws.tags(aws.snapshot_in(image)) == {"Team": "a"}
    aws.delete(vm.id), deployed.drain()
    assert aws.tags(image) == {"Team": "a"} and deployed.queue.dead_letters == []


@pytest.mark.parametrize("name", ["cloudtrail-copy-image", "ami-available"])
def test_a_copied_amis_snapshot_is_filled_from_the_copy(aws, deploy, name):
    deployed = deploy(aws, 'follow = ["image"]')
    copy = aws.image_from(snapshot := aws.snapshot(aws.disk()), {"Cost": "1"})
    deployed.send(sample(f"aws/{name}", image=copy))
    deployed.drain()
    assert aws.tags(snapshot) == {"Cost": "1"}


def test_an_ami_that_failed_names_no_work(aws, deploy):
    deployed, event = deploy(aws, 'follow = ["image"]'), sample("aws/ami-available")
    event["detail"]["State"] = "failed"
    deployed.send(event), deployed.drain()
    assert aws.reads == []


@pytest.mark.parametrize(
    ("name", "role"), [("image-write", "image"), ("restore-point-collection-write", "restore_point")]
)
def test_an_azure_capture_is_tagged_on_its_write(azure, deploy, name, role):
    deployed = deploy(azure, f'follow = ["{role}"]')
    capture = getattr(azure, role)(azure.vm({"Team": "a"}))
    deployed.send(about(name, capture))
    deployed.run(6)
    assert azure.tags(capture) == {"Team": "a"}


def test_what_is_off_costs_no_call_by_event_or_by_sweep(cloud, deploy):
    deployed = deploy(cloud, '[defaults."*"]\nOwner = "it"')
    cloud.image(cloud.vm({}, os={"Owner": "own"})), cloud.disk()
    if cloud.name == "aws":
        events = [
            sample(f"aws/{name}") for name in ("cloudtrail-create-image", "cloudtrail-copy-image", "ami-available")
        ]
    else:
        events = map(
            about, ("image-write", "restore-point-collection-write", "tags-write-group", "tags-write-subscription")
        )
    for event in events:
        deployed.send(event)
    deployed.drain()
    assert cloud.calls == []
    hour(deployed)
    assert len([call for call in cloud.calls if call.service not in backups.SERVICES]) == 2


def test_sweeps_that_run_out_of_time_reach_every_kind_and_prune_what_is_deleted(cloud, deploy, monkeypatch):
    deployed, vm = deploy(cloud, EVERYTHING), cloud.vm({"Team": "a"}, os={})
    loose, image = cloud.disk(), cloud.image(vm)
    part = cloud.snapshot_in(image) if cloud.name == "aws" else cloud.restore_point(vm)
    others = [vm.os, part, cloud.snapshot(loose)]
    with monkeypatch.context() as patch:
        begin = sweep.Sweep.__init__
        patch.setattr(sweep.Sweep, "__init__", lambda self, reconciler, _: begin(self, reconciler, lambda: True))
        hour(deployed)
        assert cloud.tags(image) == {}
        for _ in range(4):
            hour(deployed)
    assert [cloud.tags(id).get("Owner") for id in (loose, image, *others)] == ["it"] * 5
    assert cloud.tags(image)["Team"] == cloud.tags(part)["Team"] == "a"
    cloud.delete(loose), cloud.delete(image), deployed.run(3 * 3600)
    hour(deployed), hour(deployed)  # the first may only finish what an earlier one began
    assert {row.key for row in deploy.ledger.scan("child")} == {id.lower() for id in others}


def test_a_new_volume_that_got_defaults_is_still_awaited_at_its_instance(aws, deploy):
    vm = aws.vm({"Owner": "a"})
    deployed = deploy(aws, EVERYTHING.replace('"os"', '"data"'))
    disk = deployed.create_disk()
    deployed.run(100)
    assert aws.tags(disk) == {"Owner": "it"}
    deployed.attach(vm, disk), deployed.drain()
    assert aws.tags(disk) == {"Owner": "a"}


@pytest.mark.parametrize(
    "operation", ["Microsoft.Resources/tags/write", "Microsoft.Resources/subscriptions/resourceGroups/write"]
)
def test_a_retagged_group_queues_its_own_disks_once_reads_are_sure_to_show_it(azure, deploy, operation):
    deployed, inside, outside = deploy(azure, INHERIT), azure.vm({}), azure.vm({"Team": "a"}, os={}, group="rg-lab")
    event = about("tags-write-group")
    event["data"]["operationName"] = operation
    deployed.send(event), deployed.run(50)
    azure.tag(azure.group(), Cost="1")
    deployed.drain()
    assert (azure.tags(inside.os), azure.tags(outside.os)) == ({"Cost": "1"}, {})
    queued = [json.loads(message.body)["tagfollow"] for message in deployed.queue.delivered[1:]]
    assert [work["resources"] for work in queued if "waits" not in work] == [[inside.os.lower()]]
    assert [entry.event for entry in journal.entries(deploy.ledger)] == [event["data"]["correlationId"]]


def test_a_retagged_subscription_queues_within_the_limit_and_leaves_the_rest_to_the_sweep(azure, deploy):
    deployed = deploy(azure, "sweep_limit = 2\n" + INHERIT)
    vms = [azure.vm({}, group=f"rg-{number}") for number in range(3)]
    azure.tag(f"/subscriptions/{azure.subscription}", Owner="it")
    deployed.send(about("tags-write-subscription")), deployed.drain()
    assert sum(azure.tags(vm.os) == {"Owner": "it"} for vm in vms) == 2
    assert not deploy.ledger.get("control", ["sweep"])
    hour(deployed)
    assert all(azure.tags(vm.os) for vm in vms)


@pytest.mark.parametrize("trouble", ["throttled", "no queue"])
def test_a_groups_event_comes_back_until_its_work_is_queued(azure, deploy, trouble):
    deployed, vm = deploy(azure, INHERIT), azure.vm({})
    azure.tag(azure.group(), Cost="1")
    deployed.send(about("tags-write-group")), deployed.run(10)
    if trouble == "throttled":
        azure.fail(lambda call: call.action.endswith("resourceGroups/read"), Refuse(429, "TooManyRequests"), 4)
    else:
        deployed.queue.outage = ServiceRequestError("down")
    deployed.run(70)
    assert azure.tags(vm.os) == {}
    deployed.queue.outage = None
    deployed.drain()
    assert azure.tags(vm.os) == {"Cost": "1"}


def test_replay_does_a_retagged_groups_work_at_once(azure, policy, replay):
    policy(INHERIT)
    vm = azure.vm({})
    azure.tag(azure.group(), Cost="1")
    replay(about("tags-write-group"))
    assert azure.tags(vm.os) == {"Cost": "1"}


def test_an_account_that_cannot_be_learnt_brings_the_event_back_and_writes_no_other_default(aws, deploy):
    deployed = deploy(aws, f'[defaults."*"]\nCost = "0"\n[defaults."{aws.account}"]\nCost = "900"')
    vm = aws.vm({})
    aws.fail(lambda call: call.service == "sts", Refuse(503, "ServiceUnavailable"), 4)
    deployed.retag(vm, Team="a"), deployed.run(10)
    assert aws.tags(vm.os) == {}
    deployed.drain()
    assert aws.tags(vm.os) == {"Team": "a", "Cost": "900"}
    assert sum(call.service == "sts" for call in aws.calls) == 5


def test_an_amis_event_comes_back_while_its_snapshot_is_throttled(aws, deploy):
    deployed = deploy(aws, 'follow = ["image"]')
    copy = aws.image_from(snapshot := aws.snapshot(aws.disk()), {"Cost": "1"})
    event = sample("aws/ami-available", image=copy) | {"time": "2020-01-01T00:00:00Z"}
    aws.fail(lambda call: call.write, Refuse(429, "Throttling"), RETRIES + 1)
    deployed.queue.put(json.dumps(event)), deployed.drain()
    assert aws.tags(snapshot) == {"Cost": "1"}
