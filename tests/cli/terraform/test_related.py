"""Snapshots, spot requests, images and the policy's further sources, on recorded output of real Terraform."""

import json

import pytest

from cli.terraform.editing import add, found, noted, root, values
from cli.terraform.recording import recorded

VOLUME, SPOT = "aws_ebs_volume.scratch", "aws_spot_instance_request.worker"
SNAPSHOT, NIC = "azurerm_snapshot.boot", "azurerm_network_interface.web[0]"
DISK, VM = "azurerm_managed_disk.data", "azurerm_linux_virtual_machine.bare"
SUBSCRIPTION = "11111111-1111-4111-8111-111111111111"
moments = pytest.mark.parametrize("moment", ["new", "stripping"])


@moments
def test_a_spot_instance_has_the_tags_of_its_aws_ec2_tag_and_not_those_of_its_request(check, moment):
    report = check(recorded(f"aws-related-{moment}"))
    assert found(report, "keys") == {VOLUME: ["Team"], SPOT: ["Team"]}
    assert noted(report, "spot instance", VOLUME)


@moments
def test_a_snapshot_is_checked_for_what_its_disk_has_and_will_get(check, policy, moment):
    policy('follow = ["os", "data", "snapshot"]')
    keys = found(check(recorded(f"aws-related-{moment}")), "keys")
    assert (keys["aws_ebs_snapshot.boot"], keys["aws_ebs_snapshot.scratch"]) == (["Team"], ["Name", "Team"])
    assert found(check(recorded(f"azure-related-{moment}")), "keys") == {SNAPSHOT: ["Team"]}


@moments
def test_each_interface_in_a_vms_list_is_checked(check, policy, moment):
    policy('follow = ["nic"]')
    assert set(found(check(recorded(f"azure-related-{moment}")))) == {NIC, "azurerm_network_interface.web[1]"}


@moments
@pytest.mark.parametrize(
    ("cloud_name", "role", "address"),
    [
        ("aws", "image", "aws_ami_from_instance.golden"),
        ("azure", "image", "azurerm_image.golden"),
        ("azure", "restore_point", "azurerm_virtual_machine_restore_point_collection.web"),
    ],
)
def test_images_and_restore_point_collections_are_checked_when_they_follow(
    check, policy, moment, cloud_name, role, address
):
    policy(f'follow = ["{role}"]')
    report = check(recorded(f"{cloud_name}-related-{moment}"))
    assert found(report) == {address: 'lifecycle { ignore_changes = [tags["Team"]] }'}


@pytest.mark.parametrize(
    ("address", "attributes", "words"),
    [
        ("aws_ami_copy.a", {"tags": {}}, "no VM"),
        ("aws_ebs_snapshot_copy.a", {"tags": {}}, "no VM"),
        ("aws_autoscaling_group.a", {}, "VMs that they make"),
        ("awscc_ec2_volume.a", {}, "types are known"),
        ("azapi_resource.a", {"type": "Microsoft.Compute/images@2024-03-01"}, "types are known"),
        ("aws_ec2_tag.a", {"resource_id": "vol-1", "key": "Team", "value": "x"}, "the one tag"),
    ],
)
def test_what_cannot_be_checked_is_named(check, policy, address, attributes, words):
    policy('mode = "copy"\nfollow = ["os", "data", "snapshot", "image"]')
    plan = recorded("aws-related-stripping")
    add(plan, address, **attributes)
    assert noted(check(plan), words, address)


def test_a_snapshot_in_a_declared_ami_is_named(check, policy):
    policy('follow = ["snapshot", "image"]')
    plan = recorded("aws-related-stripping")
    add(plan, "aws_ami.a", tags={}, ebs_block_device=[{"snapshot_id": values(plan, "aws_ebs_snapshot.boot")["id"]}])
    assert noted(check(plan), "from their AMI", "aws_ebs_snapshot.boot")


def test_a_disk_is_matched_to_its_vm_in_another_plan(tagfollow, tmp_path):
    compute, storage = recorded("azure-stripping"), recorded("azure-stripping")
    for plan, has_the_vm in ((compute, True), (storage, False)):
        kept = [each for each in root(plan)["resources"] if (each["address"] == VM) == has_the_vm]
        plan["planned_values"]["root_module"] = {"resources": kept}
    (tmp_path / "in").write_text(f"{json.dumps(compute)}\n{json.dumps(storage)}\n")
    assert found(tagfollow("check-terraform", "in", "--format", "json", exit=3).json, "plan") == {DISK: 2}


@pytest.mark.parametrize("accepted", [DISK, VM])
@pytest.mark.parametrize(("until", "keys"), [("2999-01-01", None), ("2020-01-01", ["Env"])])
def test_an_acceptance_on_a_disk_or_its_vm_holds_until_it_lapses(check, policy, accepted, until, keys):
    plan = recorded("azure-stripping")
    entry = f'resources = ["{values(plan, accepted)["id"]}"]\nkeys = ["Env"]\nreason = "agreed"\nuntil = {until}'
    policy(f'protect = ["CreatedOn"]\n[[accept]]\n{entry}')
    assert found(check(plan, exit=3 if keys else 0), "keys").get(DISK) == keys


@pytest.mark.parametrize(
    ("container", "address", "attributes"),
    [
        ("resource_group", "data.azurerm_resource_group.a", {"name": "RG-shop"}),
        ("subscription", "data.azurerm_subscription.a", {"subscription_id": SUBSCRIPTION}),
    ],
)
def test_inherited_keys_are_noted_until_the_file_shows_their_source(check, policy, container, address, attributes):
    policy(f'[inherit]\n{container} = ["Owner"]')
    plan = recorded("azure-stripping")
    add(plan, "data.azurerm_resource_group.other", id="/subscriptions/other/resourceGroups/rg-shop", name="rg-shop")
    assert noted(check(plan), "[inherit]", DISK)
    add(plan, address, id=f"/subscriptions/{SUBSCRIPTION}", tags={"Owner": "shop"}, **attributes)
    report = check(plan)
    assert found(report, "keys")[DISK] == ["Env", "Owner"] and not noted(report, "[inherit]")


def test_inherit_has_no_note_on_aws(check, policy):
    policy('[inherit]\nresource_group = ["Owner"]')
    assert not noted(check(recorded("aws-stripping")), "[inherit]")


def test_a_subscriptions_defaults_are_noted_while_no_resource_has_an_id(check, policy):
    policy(f'[defaults."{SUBSCRIPTION}"]\nOwner = "shop"')
    assert noted(check(recorded("azure-new")), "[defaults]", DISK)
    report = check(recorded("azure-stripping"))
    assert found(report, "keys")[DISK] == ["Env", "Owner"] and not noted(report, "[defaults]")


def test_a_volume_gets_the_defaults_of_the_account_in_its_arn_only(check, policy):
    policy('[defaults."111122223333"]\nHere = "a"\n[defaults."444455556666"]\nThere = "b"')
    plan = recorded("aws-related-stripping")
    values(plan, VOLUME)["arn"] = "arn:aws:ec2:eu-west-1:111122223333:volume/vol-1"
    assert found(check(plan), "keys")[VOLUME] == ["Here", "Team"]


@pytest.mark.parametrize(
    ("setting", "address"), [("detached_disks = true", "aws_ebs_volume.a"), ('follow = ["image"]', "aws_ami_copy.a")]
)
def test_what_has_no_vm_is_checked_for_defaults_where_it_gets_them(check, policy, setting, address):
    plan = recorded("aws-related-stripping")
    add(plan, address, tags={})
    policy('[defaults."*"]\nCostCenter = "900"')
    assert address not in found(check(plan))
    policy(f'{setting}\n[defaults."*"]\nCostCenter = "900"')
    assert found(check(plan), "keys")[address] == ["CostCenter"]


def test_a_key_that_moves_is_ignored_under_both_spellings(check, policy):
    policy('include = ["*", "BackupPlan"]\n[keys]\nBackupPlan = ["Backup"]')
    assert found(check(recorded("azure-stripping")), "keys")[DISK] == ["Backup", "BackupPlan", "Env"]


def test_a_guarded_key_that_is_held_back_needs_no_ignoring(check, policy):
    policy('[keys]\nBackupPlan = ["Backup"]')
    assert found(check(recorded("azure-stripping")), "keys")[DISK] == ["Env"]


def test_a_value_that_is_respelt_is_fought_over(check, policy):
    plan = recorded("azure-stripping")
    values(plan, DISK)["tags"]["Env"] = "dev"
    policy('protect = ["CreatedOn"]')
    check(plan, exit=0)
    policy('protect = ["CreatedOn"]\n[values.Env]\ndevelopment = ["dev"]')
    assert found(check(plan), "keys")[DISK] == ["Env"]
