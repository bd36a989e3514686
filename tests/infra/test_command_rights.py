"""The roles in examples/roles, against the calls that the command makes."""

import json

import pytest

from infra import estates, iam
from infra.aws_facts import statements
from infra.variants import AZURE_FEATURES, NETWORK_POLLS, ROLES
from samples import ROOT

pytestmark = pytest.mark.slow


def role(name):
    return json.loads((ROOT / f"examples/roles/{name}.json").read_text())


def test_the_aws_plan_role_is_exactly_what_plan_calls(aws, tagfollow, policy, monkeypatch):
    estates.add_backup_rules(aws)
    monkeypatch.delenv("TAGFOLLOW_LEDGER")
    aws.create_table()
    estates.furnished(aws)
    organisation = aws.client("organizations")
    organisation.create_organization()
    organisation.create_account(AccountName="shop", Email="shop@example.com")
    tagfollow("plan", "aws", "--all-accounts", "tagfollow-plan")
    tagfollow("plan", "aws", "--all-regions")
    policy(estates.policy_text(ROLES, estates.pinnable(aws)))
    tagfollow("plan", "aws")
    rights, asked = statements(role("aws-plan")), iam.requests(aws.calls)
    assert (iam.refused(rights, asked), iam.unused(rights, asked)) == (set(), set())
    assert not any(call.write for call in aws.calls)


def test_the_aws_apply_role_is_what_the_commands_that_write_add(aws, tagfollow, monkeypatch):
    monkeypatch.delenv("TAGFOLLOW_LEDGER")
    monkeypatch.setenv("TAGFOLLOW_POLICY_TEXT", "version = 1")
    aws.create_table()
    estates.furnished(aws)
    for command in ("apply aws --yes", "pause aws", "unpause aws", "undo aws --since 1h --yes"):
        tagfollow(*command.split())
    for command in ("apply aws --resume --yes", "release aws --yes"):
        tagfollow(*command.split())
    rights, beyond = statements(role("aws-apply")), iam.refused(statements(role("aws-plan")), iam.requests(aws.calls))
    assert (iam.refused(rights, beyond), iam.unused(rights, beyond)) == (set(), set())
    assert not iam.grants(rights, iam.Request("ec2:DeleteTags", iam.ec2_arn("vol-1"), has_keys=False))


def test_the_azure_plan_role_is_exactly_what_plan_calls(azure, tagfollow, policy, monkeypatch):
    monkeypatch.delenv("TAGFOLLOW_LEDGER")
    estates.furnished(azure)
    policy(estates.policy_text(AZURE_FEATURES, estates.pinnable(azure)))
    azure.arm.management_groups["shop"] = [azure.subscription]
    tagfollow("plan", "azure", "--all-subscriptions", "--management-group", "shop")
    assert {call.action.lower() for call in azure.calls} == set(map(str.lower, role("azure-plan")["Actions"]))
    assert not azure.writes


def test_the_azure_apply_role_is_what_apply_adds(azure, tagfollow, policy):
    azure.slow_writes = True
    estates.furnished(azure)
    policy(estates.policy_text(AZURE_FEATURES, estates.pinnable(azure)))
    tagfollow("apply", "azure", "--yes")
    beyond = {call.action for call in azure.calls}.difference(role("azure-plan")["Actions"])
    assert beyond | NETWORK_POLLS == set(role("azure-apply")["Actions"])
