"""`--all-resources`, on recorded plans in which real Terraform takes off the keys of other tools."""

import json

import pytest

from cli.terraform.editing import add, change, found, noted, values
from cli.terraform.recording import recorded

VPC, SHARED_VPC, AMI = "aws_vpc.main", "module.network.aws_vpc.this", "aws_ami_from_instance.golden"
GROUP, SHARED_GROUP = "azurerm_resource_group.main", "module.group.azurerm_resource_group.this"


@pytest.fixture
def outside(check, policy):
    policy('follow = ["os", "data", "snapshot", "nic"]')
    return lambda plan, field="line", *more: found(check(plan, "--all-resources", *more), field, "outside")


def test_without_the_option_the_keys_of_other_tools_are_no_finding(check):
    assert check(recorded("azure-related-stripping"), exit=0)["findings"] == []


def test_on_aws_ignore_tags_goes_only_where_nothing_sets_the_key(outside):
    plan = recorded("aws-related-stripping")
    assert outside(plan, "block") == {VPC: "provider.aws", SHARED_VPC: "module.network", AMI: AMI}
    assert outside(plan) == {
        VPC: 'ignore_tags { keys = ["ScannedBy"] }',
        SHARED_VPC: 'ignore_tags { keys = ["ScannedBy", "Team"] }',
        AMI: 'lifecycle { ignore_changes = [tags["Team"]] }',
    }


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: add(plan, "aws_subnet.a", tags={"ScannedBy": "me"}),
        lambda plan: add(plan, "aws_launch_template.a", tag_specifications=[{"tags": {"ScannedBy": "me"}}]),
        lambda plan: add(plan, "aws_subnet.a", {"tags": True}, {}),
        lambda plan: plan.update(complete=False),
    ],
    ids=["set elsewhere", "set by a launch template", "tags unknown", "partial plan"],
)
def test_ignore_tags_is_not_offered_where_it_might_hide_a_key_of_terraforms(outside, edit):
    plan = recorded("aws-related-stripping")
    edit(plan)
    blocks = plan["configuration"]["root_module"]["resources"]
    blocks[:] = [block for block in blocks if "provider_config_key" in block]
    blocks += ({"address": each, "provider_config_key": "aws"} for each in ("aws_subnet.a", "aws_launch_template.a"))
    assert outside(plan)[VPC] == 'lifecycle { ignore_changes = [tags["ScannedBy"]] }'


def test_on_azure_a_module_is_passed_the_key(outside):
    lines = outside(recorded("azure-related-stripping"))
    assert lines[GROUP] == 'lifecycle { ignore_changes = [tags["created"]] }'
    assert lines[SHARED_GROUP] == 'tags = { "created" = "2026-01-03" }'


def test_a_sensitive_value_is_not_passed_in_print(check):
    plan = recorded("azure-related-stripping")
    change(plan, SHARED_GROUP)["before_sensitive"] = {"tags": True}
    assert "2026-01-03" not in json.dumps(check(plan, "--all-resources"))


def test_a_key_that_the_configuration_dropped_is_only_noted(check):
    report = check(recorded("azure-related-stripping"), "--all-resources")
    assert found(report, "keys", "outside")[GROUP] == ["created"]
    assert noted(report, "removed from the configuration", f"{GROUP} (Legacy)")


def test_a_key_that_the_state_has_recorded_is_found_once_it_is_named(outside):
    plan = recorded("azure-related-stripping")
    del plan["resource_drift"]
    assert outside(plan) == {}
    assert outside(plan, "keys", "--outside-key", "creat*") == {GROUP: ["created"], SHARED_GROUP: ["created"]}


def test_a_key_that_is_only_respelt_on_azure_is_not_taken_off(outside):
    plan = recorded("azure-related-stripping")
    values(plan, GROUP)["tags"]["Created"] = "2026-01-02"
    assert GROUP not in outside(plan)


def test_a_key_that_terraform_sets_through_another_resource_is_only_noted(check):
    plan = recorded("aws-related-stripping")
    add(plan, "aws_ec2_tag.scan", resource_id=values(plan, VPC)["id"], key="ScannedBy", value="audit")
    report = check(plan, "--all-resources")
    assert VPC not in found(report, kind="outside") and noted(report, "undoes itself", f"{VPC} (ScannedBy)")


def test_a_state_says_that_it_cannot_show_them(check):
    assert noted(check(recorded("aws-state"), "--all-resources"), "--all-resources needs a plan")
