"""Which cloud a name belongs to, and what asking costs."""

import subprocess
import sys

import pytest

from cli.terraform.recording import RECORDED
from tagfollow.errors import BadInput
from tagfollow_aws.ledger import DynamoDbLedger
from tagfollow_cli import clouds
from tagfollow_cli.fleet import names

SUBSCRIPTION = "11111111-1111-4111-8111-111111111111"
AZURE_VM = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/Shop/providers/Microsoft.Compute/virtualMachines/web"
BALANCER = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/app/shop/1"


@pytest.mark.parametrize(
    ("name", "cloud", "parsed"),
    [
        ("vol-0a1b2c3d", "aws", ("vol-0a1b2c3d", "", False, False)),
        ("arn:aws:ec2:eu-west-1:111122223333:instance/i-0a1b2c3d", "aws", ("i-0a1b2c3d", "eu-west-1", True, False)),
        (BALANCER, "aws", (BALANCER, "eu-west-1", False, False)),
        (AZURE_VM + "/", "azure", (AZURE_VM.lower(), SUBSCRIPTION, True, False)),
    ],
)
def test_a_resources_name_gives_its_cloud_id_and_home(name, cloud, parsed):
    provider = clouds.of_id(name)
    assert (provider.name, provider.parse_resource(name)) == (cloud, parsed)


@pytest.mark.parametrize(("name", "example"), [("arn:web", "on aws, such as i-"), ("/web", "on azure, such as /")])
def test_a_name_that_is_no_id_is_refused_with_an_example(name, example):
    with pytest.raises(BadInput, match=example):
        names.resolve(clouds.of_id(name), name, "resource", list)


def test_a_scope_is_known_by_its_form_and_not_by_its_length():
    long_region = "eu-" + "x" * 31 + "-1"
    assert len(long_region) == len(SUBSCRIPTION)
    assert [clouds.of_home(name).name for name in (long_region, SUBSCRIPTION)] == ["aws", "azure"]


def test_a_ledgers_name_gives_its_cloud_unless_it_is_a_file(aws):
    assert clouds.of_ledger(DynamoDbLedger(aws.session().client, "tagfollow").name).name == "aws"
    assert clouds.of_ledger("https://shop.table.core.windows.net/tagfollow").name == "azure"
    assert clouds.of_ledger("ledger.db") is None


@pytest.mark.parametrize(
    ("arguments", "status", "sdks"),
    [
        (["check-terraform", RECORDED / "azure-stripping.json"], 3, set()),
        (["plan", "aws", "--ledger", "ledger.db"], 0, {"botocore"}),
        (["plan", "azure", "--ledger", "ledger.db"], 0, {"azure"}),
    ],
)
def test_a_command_loads_only_the_sdk_that_it_calls(aws, azure, tmp_path, arguments, status, sdks):
    command = [sys.executable, "-X", "importtime", "-c", "from tagfollow_cli.main import main; main()", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, loaded & {"botocore", "azure"}) == (status, sdks)
