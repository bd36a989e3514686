"""What `deploy` decides, against what the templates declare."""

import json
import re

import pytest

from infra.cloudformation import Stack, template
from tagfollow.errors import BadInput
from tagfollow.policy.file import PolicyText
from tagfollow.policy.model import Policy
from tagfollow.policy.pin_forms import EC2_TYPES
from tagfollow_aws.deploy import parameters as aws_parameters
from tagfollow_aws.deploy import stackset
from tagfollow_aws.deploy.parameters import SWITCHES
from tagfollow_aws.ec2.listings import listing_of_type
from tagfollow_azure.deploy import deployment as azure


def test_each_parameter_of_the_aws_template_is_either_settable_or_decided_by_the_policy():
    assert sorted([*stackset.SETTABLE, *aws_parameters.from_policy(Policy())]) == sorted(template()["Parameters"])


def test_each_parameter_of_the_azure_template_is_listed_once_and_with_its_type():
    declared = dict(re.findall(r"^param (\w+) (\S+)", azure.TEMPLATE.read_text(), re.MULTILINE))
    assert sorted([*azure.SETTABLE, *azure.MANAGED, *azure.from_policy(PolicyText("", ""))]) == sorted(declared)
    assert azure.SETTABLE.items() <= declared.items()


def test_the_most_pins_that_are_let_through_fit_in_the_role_beside_every_other_right():
    each = len('"arn:*:ec2:*:*:*/sg-00000000",')
    ids = [f"sg-{number:08x}" for number in range(aws_parameters.PIN_RIGHTS_CHARACTERS // each)]
    given = dict.fromkeys(SWITCHES, True)
    (role,) = Stack(given | {"PinnedEc2Ids": ids, "PinnedLoadBalancerArns": ["arn"]}).of_type("AWS::IAM::Role")
    assert sum(len(json.dumps(each["PolicyDocument"], separators=",:")) for each in role["Policies"]) <= 10_240


def filtering(types, keys):
    pins = [{"match": {"type": type, "tags": {"Tier": "a"}}, "tags": dict.fromkeys(keys, "1")} for type in types]
    return PolicyText(json.dumps({"pin": pins}), "")


def test_each_cloud_gets_the_rights_for_its_own_filters():
    text = filtering(["subnet", "Microsoft.Network/virtualNetworks"], ["k8s.io/a", 'a,b *${"'])
    on_aws, on_azure = aws_parameters.from_policy(text.parse()), azure.from_policy(text)
    lists = [on_aws[f"PinFilter{name}"] for name in ("Types", "Reads", "Keys")]
    assert lists == ["subnet", "ec2:DescribeSubnets", "a?b?????,k8s.io/a"] and on_aws["PinnedEc2Ids"] == ""
    assert (on_azure["pinFilterTypes"], on_azure["hasPins"]) == (["Microsoft.Network/virtualNetworks"], False)
    *_, warning = aws_parameters.describe_changes(on_aws, aws_parameters.from_policy(filtering([], []).parse()))
    assert "lose the right to untag each matched subnet" in warning


@pytest.mark.parametrize("type", EC2_TYPES)
def test_a_filters_read_right_is_for_the_call_that_lists_its_type(type):
    call = listing_of_type(type).operation.title().replace("_", "")
    assert aws_parameters.from_policy(filtering([type], ["K"]).parse())["PinFilterReads"] == f"ec2:{call}"


def test_filters_take_their_share_of_the_roles_room():
    def parameters(number):
        policy = json.loads(filtering(EC2_TYPES, [f"key-{n:030}" for n in range(50)]).text)
        policy["pin"].append({"resources": [f"sg-{n:08x}" for n in range(number)], "tags": {"K": "1"}})
        return aws_parameters.from_policy(PolicyText(json.dumps(policy), "").parse())

    with pytest.raises(BadInput, match="has room for"):
        for number in range(140, 200):
            most = parameters(number)
    lists = {name: value.split(",") for name, value in most.items() if name.startswith("Pin")}
    given = dict.fromkeys(SWITCHES, True) | lists | {"PinnedLoadBalancerArns": ["arn"]}
    (role,) = Stack(given).of_type("AWS::IAM::Role")
    assert sum(len(json.dumps(each["PolicyDocument"], separators=",:")) for each in role["Policies"]) <= 10_240
