"""What a call recorded by the AWS sandbox asks of IAM, and which grants answer it."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from infra.cloudformation import ACCOUNT, HERE, REGION

TYPES = {
    "i": "instance",
    "vol": "volume",
    "eni": "network-interface",
    "eipalloc": "elastic-ip",
    "snap": "snapshot",
    "ami": "image",
}


class Request(NamedTuple):
    action: str
    resource: str = "*"
    has_keys: bool = True
    keys: frozenset = frozenset()


def requests(calls):
    # GetCallerIdentity needs no right.
    asked = (call for call in calls if call.action != "GetCallerIdentity")
    return {
        Request(f"{_service(call)}:{action}", arn, bool(call.tags), frozenset(call.tags))
        for call in asked
        for action in _actions(call)
        for arn in _arns(call) or ["*"]
    }


def ec2_arn(id):
    prefix = id.rpartition("-")[0]
    return f"arn:aws:ec2:{REGION}:{'' if prefix in ('snap', 'ami') else ACCOUNT}:{TYPES.get(prefix, prefix)}/{id}"


def grants(statements, request=None):
    """Each action with each of its resources; given a request, only the pairs that allow it."""
    assert all(each["Effect"] == "Allow" for each in statements)
    return {
        (action, resource)
        for each in statements
        for action in each["Action"]
        for resource in each["Resource"]
        if not request
        or (fnmatchcase(request.action, action) and fnmatchcase(request.resource, resource) and _met(each, request))
    }


def refused(statements, asked):
    return {request for request in asked if not grants(statements, request)}


def unused(statements, asked):
    return grants(statements).difference(*(grants(statements, request) for request in asked))


def _service(call):
    return "cloudwatch" if call.service == "monitoring" else call.service


def _met(statement, request):
    context = {
        ("Null", "aws:TagKeys"): "false" if request.has_keys else "true",
        ("StringEquals", "aws:RequestedRegion"): REGION,
    }
    conditions = dict(statement.get("Condition", {}))
    allowed = conditions.pop("ForAllValues:StringLike", {"aws:TagKeys": ["*"]})["aws:TagKeys"]
    if not all(any(fnmatchcase(key, pattern) for pattern in allowed) for key in request.keys):
        return False
    conditions = conditions.items()
    return all(context[operator, key] == value for operator, tests in conditions for key, value in tests.items())


def _actions(call):
    """IAM has no action for a transaction. It judges each of its items."""
    if call.action == "TransactWriteItems":
        return {f"{verb}Item" for item in call.parameters["TransactItems"] for verb in item}
    return {call.action}


def _arns(call):
    match call.service:
        case "ec2" if call.write:
            return [ec2_arn(id) for id in call.resources]
        case "dynamodb":
            return [f"arn:aws:dynamodb:{HERE}:table/{name}" for name in call.resources]
        case "sqs" if call.action == "GetQueueUrl":
            return [f"arn:aws:sqs:{HERE}:{call.parameters['QueueName']}"]
        case "sqs":
            return [f"arn:aws:sqs:{HERE}:{url.rpartition('/')[2]}" for url in call.resources]
        case "elasticloadbalancing" if call.write:
            return [f"arn:aws:elasticloadbalancing:{HERE}:loadbalancer/{call.parameters['LoadBalancerNames.member.1']}"]
        case "backup" | "dlm" | "rbin":
            kind = {"backup": "backup-plan:", "dlm": "policy/", "rbin": "rule/"}[call.service]
            return [f"arn:aws:{call.service}:{HERE}:{kind}{id}" for id in call.resources]
        case "sts":
            return call.resources
    return []
