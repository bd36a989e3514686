"""The resource ids that a pin may name, and the types that its filter may match.

One policy file serves every cloud, but a function has only its own cloud's package. It must still accept a pin for
another cloud and refuse a misspelt one, so these forms belong to the file format and not to a provider.
"""

import re
from collections.abc import Callable
from typing import NamedTuple


class Form(NamedTuple):
    description: str
    pattern: str
    ledger_id: Callable[[str], str]  # gives the same id for every way to name one resource


FORMS = (
    Form(
        "an EC2 id or ARN",
        r"(arn:[\w-]+:ec2:[\w-]+:\d*:[\w-]+/)?[a-z]+(-[a-z]+)*-[0-9a-f]+",
        lambda name: name.rpartition("/")[2],
    ),
    Form(
        "a load balancer's ARN",
        r"arn:[\w-]+:elasticloadbalancing:[\w-]+:\d{12}:loadbalancer(/[\w-]+)+",
        lambda name: name,
    ),
    Form(
        "an Azure resource id",
        r"(?i)/subscriptions/[0-9a-f-]{36}(/resourcegroups/[^/]+)?(/providers(/[^/]+){3,})?",
        str.lower,
    ),
)
RESERVED_PREFIXES = ("aws:",)  # keys that a cloud lets nobody write

# The types that a filter may match, as ARNs name them, and their id prefixes. EC2 can list each, even if untagged.
EC2_TYPES = {
    "elastic-ip": "eipalloc",
    "image": "ami",
    "instance": "i",
    "internet-gateway": "igw",
    "network-acl": "acl",
    "network-interface": "eni",
    "route-table": "rtb",
    "security-group": "sg",
    "snapshot": "snap",
    "subnet": "subnet",
    "volume": "vol",
    "vpc": "vpc",
}
_BY_PREFIX = {prefix: type for type, prefix in EC2_TYPES.items()}
_ARM_TYPE = re.compile(r"[a-z0-9]+(\.[a-z0-9]+)+(/[a-z0-9]+)+")
_NEVER_LISTED = {
    "microsoft.network/virtualnetworks/subnets": "Azure's subnets have no tags; use Microsoft.Network/virtualNetworks",
    "microsoft.resources/resourcegroups": "a filter cannot match resource groups; name them in `resources`",
    "microsoft.resources/subscriptions": "a filter cannot match subscriptions; name them in `resources`",
}


def form_of(name: str) -> Form:
    for form in FORMS:
        if re.fullmatch(form.pattern, name):
            return form
    *others, last = (form.description for form in FORMS)
    raise ValueError(f"{name!r} is not {', '.join(others)} or {last}")


def could_be_a_name(id: str) -> bool:
    """Return whether the text is probably a name like `web-1`, with neither a known prefix nor an id's length."""
    prefix, _, digits = id.rpartition("-")
    return "/" not in id and prefix not in _BY_PREFIX and len(digits) not in (8, 17)


def is_arm_type(type: str) -> bool:
    return type.isascii() and bool(_ARM_TYPE.fullmatch(type.lower()))


def check_type(type: str) -> None:
    if reason := _NEVER_LISTED.get(type.lower()):
        raise ValueError(reason)
    if type.lower() not in EC2_TYPES and not is_arm_type(type):
        raise ValueError(
            f"the type {type!r} is neither an ARM type, such as Microsoft.Network/virtualNetworks, "
            f"nor one of: {', '.join(EC2_TYPES)}"
        )


def type_of(id: str) -> str:
    """Return a ledger id's type in lower case, as a filter names it, or "" if no filter can match it."""
    if not id.startswith("/"):
        return _BY_PREFIX.get(id.rpartition("-")[0], "")
    _, found, path = id.partition("/providers/")
    namespace, *types_and_names = path.split("/")
    return "/".join((namespace, *types_and_names[::2])) if found else ""
