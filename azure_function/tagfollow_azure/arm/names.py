"""Finding subscriptions, groups, VMs and disks by name or by management group. Azure's names ignore case."""

import re

from tagfollow.errors import BadInput
from tagfollow_azure import ids

from .api import VERSIONS, ArmApi
from .shapes import Reference, Resource, Shape

_GROUP_NAME = re.compile(r"[\w().-]{0,89}[\w()-]")
_MANAGEMENT_GROUPS = "/providers/Microsoft.Management/managementGroups/"
_MANAGEMENT_GROUP = re.compile(rf"(?:{_MANAGEMENT_GROUPS})?([\w(][\w().-]{{0,89}})", re.IGNORECASE | re.ASCII)


class Subscription(Shape, frozen=True):
    subscription_id: str
    display_name: str = ""
    state: str = ""

    @property
    def is_usable(self) -> bool:
        return self.state not in ("Disabled", "Deleted")


def all_subscriptions(api: ArmApi) -> dict[str, Subscription]:
    """Return the subscriptions that the caller can see, by id."""
    return {each.subscription_id.lower(): each for each in api.list("/subscriptions", "2022-12-01", Subscription)}


def subscriptions(api: ArmApi) -> dict[str, str]:
    """Return the names of the subscriptions that the caller can see and use, by id."""
    return usable(all_subscriptions(api))


def usable(listed: dict[str, Subscription]) -> dict[str, str]:
    return {id: each.display_name for id, each in listed.items() if each.is_usable}


def resources_named(api: ArmApi, type: str, name: str) -> list[str]:
    listed = api.list(f"/subscriptions/{api.subscription}/providers/{type}", VERSIONS[type], Resource)
    return [resource.id.lower() for resource in listed if is_same(resource.name, name)]


def groups_named(api: ArmApi, name: str) -> list[str]:
    """Return the group's id if it exists. Reading its tags needs no permission beyond those of `plan`."""
    id = ids.typed(f"/subscriptions/{api.subscription}/resourcegroups/{name}")
    return [id] if _GROUP_NAME.fullmatch(name) and api.resource(id) else []


def is_same(name: str, other: str) -> bool:
    return name.lower() == other.lower()


def management_group_id(text: str) -> str:
    if not (match := _MANAGEMENT_GROUP.fullmatch(text)):
        raise BadInput(
            f"--management-group {text} is not a management group's id, which may differ from its display name; "
            "`az account management-group list` shows it as `name`"
        )
    return match[1]


def subscriptions_under(api: ArmApi, group: str) -> list[str]:
    """Return the subscriptions at any depth. They are told by id, since Azure documents two spellings of `type`."""
    path = f"{_MANAGEMENT_GROUPS}{group}/descendants"
    found = (each.id.lower() for each in api.list(path, "2020-05-01", Reference))
    return sorted(id.removeprefix("/subscriptions/") for id in found if id.startswith("/subscriptions/"))
