"""Commands over several places: each place once, and each with its own ledger."""

import shlex

import pytest

from tagfollow_aws.ledger import DynamoDbLedger
from tagfollow_azure.places import AzurePlace

OTHER = "22222222-2222-4222-8222-222222222222"


def url(subscription):
    return f"https://tagfollow{subscription[0]}.table.core.windows.net/tagfollow"


@pytest.fixture
def deploy(aws, azure, monkeypatch):
    """Deploys in a subscription. DynamoDB stands in for Azure's table."""
    tables = {}
    monkeypatch.setattr(AzurePlace, "table", lambda _, name: tables[name])
    monkeypatch.setattr(AzurePlace, "deployment", lambda scope: tables.get(url(scope.label)))

    def deploy(subscription):
        ledger = tables[url(subscription)] = DynamoDbLedger(aws.session().client, aws.create_table(subscription))
        ledger.name = url(subscription)
        return ledger

    return deploy


def test_one_table_is_refused_for_several_deployments_and_the_advice_gives_each_its_rows(azure, tagfollow, deploy):
    vms = {id: azure.vm({"Team": "a"}, os={}, subscription=id) for id in (azure.subscription, OTHER)}
    tagfollow("apply", "azure", "--all-subscriptions", "--yes")
    ledgers = {id: deploy(id) for id in vms}
    assert url(azure.subscription) in tagfollow("ledger", "copy", url(OTHER), "b.db", "--all-subscriptions", exit=2).err
    said = tagfollow("ledger", "copy", "ledger.db", url(OTHER), "--all-subscriptions", exit=2).err
    assert not list(ledgers[OTHER].scan("child"))
    for line in said.splitlines()[1:]:
        tagfollow(*shlex.split(line)[1:])
    for id, vm in vms.items():
        assert [row.key for row in ledgers[id].scan("child")] == [vm.os.lower()]


def test_a_region_that_fails_does_not_stop_the_copy_in_the_others(aws, tagfollow):
    regions = ["--region", "us-east-1", "--region", aws.region]
    aws.vm({"Team": "a"}), aws.vm({"Team": "a"}, region="us-east-1"), aws.create_table()
    tagfollow("apply", "aws", *regions, "--yes")
    result = tagfollow("ledger", "copy", "ledger.db", "dynamodb:tagfollow", *regions, exit=1)
    assert "eu-west-1: copied 1 record" in result.out and "error: us-east-1" in result.err


@pytest.mark.parametrize("command", ["undo", "release"])
def test_taking_back_passes_over_a_place_without_a_deployment(cloud, tagfollow, deploy, monkeypatch, policy, command):
    monkeypatch.delenv("TAGFOLLOW_LEDGER")
    policy('follow = ["os"]')
    vm = cloud.vm({"Team": "a"}, os={})
    if cloud.name == "aws":
        cloud.create_table()
        wide = [*cloud.scope, "--region", "us-east-1"]
    else:
        deploy(cloud.subscription), cloud.vm({}, subscription=OTHER)
        wide = ["--all-subscriptions"]
    assert "not deployed" in tagfollow("apply", cloud.name, *wide, "--yes", exit=2).err
    run = tagfollow("apply", cloud.name, *cloud.scope, "--yes", "--format", "json").json["run"]
    tagfollow(command, cloud.name, *([run] if command == "undo" else []), *wide, "--yes")
    assert cloud.tags(vm.os) == {}


def test_taking_back_where_nothing_is_deployed_is_no_success(cloud, tagfollow, monkeypatch):
    monkeypatch.delenv("TAGFOLLOW_LEDGER")
    assert "not deployed" in tagfollow("release", cloud.name, "--yes", exit=2).err


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    regions = {"one": "eu-west-1", "two": "eu-west-1", "far": "us-east-1"}
    keys = "aws_access_key_id = testing\naws_secret_access_key = testing\n"
    (tmp_path / "config").write_text(
        "".join(f"[profile {name}]\nregion = {at}\n{keys}" for name, at in regions.items())
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_DEFAULT_REGION")


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ("--assume-role ROLE/a --assume-role ROLE/b --region eu-west-1", ["ACCOUNT eu-west-1"]),
        ("--profile one --profile two", ["one eu-west-1"]),
        ("--profile one --profile two --assume-role ROLE/a", ["ACCOUNT eu-west-1"]),
        ("--profile one --profile far", ["far us-east-1", "one eu-west-1"]),
    ],
)
def test_two_ways_into_one_account_and_region_are_one_place(aws, tagfollow, profiles, options, places):
    aws.vm({"Team": "a"})
    arguments = options.replace("ROLE", f"arn:aws:iam::{aws.account}:role").split()
    result = tagfollow("apply", "aws", *arguments, "--yes", "--format", "json")
    assert result.json["places"] == [place.replace("ACCOUNT", aws.account) for place in places]
    assert (len(result.json["changes"]), len(aws.writes), result.err.count(": using ")) == (1, 1, len(places))
