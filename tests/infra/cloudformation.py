"""template.yaml as CloudFormation would resolve it, in the sandbox's account and region."""

import re
from functools import cache

from cfnlint.decode import cfn_yaml

from samples import ROOT
from tagfollow_sandbox.aws import AwsSandbox

REGION, ACCOUNT = AwsSandbox.region, AwsSandbox.account
HERE = f"{REGION}:{ACCOUNT}"
ABSENT = object()
PSEUDO = {"AWS::Partition": "aws", "AWS::Region": REGION, "AWS::AccountId": ACCOUNT, "AWS::NoValue": ABSENT}

# For each type, the property that names a resource, and its ARN.
NAMED = {
    "AWS::SQS::Queue": ("QueueName", f"arn:aws:sqs:{HERE}:{{}}"),
    "AWS::DynamoDB::Table": ("TableName", f"arn:aws:dynamodb:{HERE}:table/{{}}"),
    "AWS::Logs::LogGroup": ("LogGroupName", f"arn:aws:logs:{HERE}:log-group:{{}}:*"),
    "AWS::CloudWatch::Alarm": ("AlarmName", f"arn:aws:cloudwatch:{HERE}:alarm:{{}}"),
    "AWS::Serverless::Function": ("FunctionName", f"arn:aws:lambda:{HERE}:function:{{}}"),
    "AWS::IAM::Role": ("RoleName", f"arn:aws:iam::{ACCOUNT}:role/{{}}"),
    "AWS::S3::Bucket": ("BucketName", "arn:aws:s3:::{}"),
}


@cache
def template():
    return cfn_yaml.load(str(ROOT / "template.yaml"))


class Stack:
    def __init__(self, given):
        declared = template()["Parameters"]
        assert given.keys() <= declared.keys()
        self.parameters = {name: _parameter(spec, given.get(name, spec["Default"])) for name, spec in declared.items()}

    def of_type(self, type):
        """The properties of each such resource that the stack has."""
        shared = template()["Globals"]["Function"] if type == "AWS::Serverless::Function" else {}
        return [
            self._value({**shared, **resource["Properties"]})
            for resource in template()["Resources"].values()
            if resource["Type"] == type and ("Condition" not in resource or self._holds(resource["Condition"]))
        ]

    def passes_rules(self):
        rules = [rule for rule in template()["Rules"].values() if self._value(rule["RuleCondition"])]
        return all(self._value(each["Assert"]) for rule in rules for each in rule["Assertions"])

    def _holds(self, condition):
        return self._value(template()["Conditions"][condition])

    def _value(self, node):
        if isinstance(node, list):
            return [value for value in map(self._value, node) if value is not ABSENT]
        if not isinstance(node, dict):
            return node
        key = next(iter(node), "")
        if len(node) == 1 and (key in ("Ref", "Condition") or key.startswith("Fn::")):
            return self._call(key.removeprefix("Fn::"), node[key])
        return {key: value for key, item in node.items() if (value := self._value(item)) is not ABSENT}

    def _call(self, function, argument):
        if function == "If":
            return self._value(argument[1 if self._holds(argument[0]) else 2])
        match function, self._value(argument):
            case "Ref", name:
                return self._lookup(name)
            case "GetAtt", parts:
                return self._lookup(".".join(parts))
            case "Condition", name:
                return self._holds(name)
            case "Equals", [left, right]:
                return left == right
            case "Contains", [values, value]:
                return value in values
            case "Not", [value]:
                return not value
            case "Or", values:
                return any(values)
            case "And", values:
                return all(values)
            case "Join", [separator, parts]:
                return separator.join(parts)
            case "Split", [separator, text]:
                return text.split(separator)
            case "Sub", str(text):
                return self._call("Sub", [text, {}])
            case "Sub", [text, local]:
                return re.sub(r"\$\{(.+?)}", lambda found: local.get(found[1]) or self._lookup(found[1]), text)
        raise NotImplementedError(function)

    def _lookup(self, reference):
        if reference in (known := PSEUDO | self.parameters):
            return known[reference]
        id, _, attribute = reference.partition(".")
        resource = template()["Resources"][id]
        field, arn = NAMED[resource["Type"]]
        name = resource["Properties"].get(field, id.lower())
        if attribute == "Arn":
            return arn.format(name)
        return f"https://sqs.example/{name}" if field == "QueueName" and not attribute else name


def _parameter(spec, value):
    if spec["Type"] == "CommaDelimitedList":
        return value or [""]
    return str(value).lower() if isinstance(value, bool) else str(value)
