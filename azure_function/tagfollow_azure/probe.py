"""Checks of the function's permissions in its subscription. They change nothing."""

from collections.abc import Iterator
from typing import Any

from tagfollow.cloud.kinds import KINDS, found_through, upstream_of
from tagfollow.engine.context import Context
from tagfollow.errors import CloudError
from tagfollow.ledger.heartbeat import Check
from tagfollow.model import Container
from tagfollow.policy.patterns import Patterns
from tagfollow.runtime.probe import list_filtered, read_pins, stopped

from . import ids
from .arm.api import VERSIONS, ArmApi
from .arm.containers import CONTAINER_VERSIONS
from .arm.followers import roles_of

_WRITE = "Microsoft.Resources/tags/write"
_PERMISSIONS, _PERMISSIONS_VERSION = "/providers/Microsoft.Authorization/permissions", "2022-04-01"


def checks(api: ArmApi, context: Context) -> Iterator[Check]:
    follow = context.policy.roles
    needed = {*follow, *upstream_of(follow), *found_through(follow)}
    yield _read(api, ids.VM, "VMs")
    for type in VERSIONS:
        if roles := [role for role in roles_of(type) if role in needed]:
            yield _read(api, type, KINDS[roles[0]].short_noun + "s")
    for container in context.policy.inherited:
        yield _read_container(api, container)
    yield from read_pins(context)[0]
    yield from (listed for listed, _ in list_filtered(context))
    yield _may_tag(api)


def _read(api: ArmApi, type: str, noun: str) -> Check:
    try:
        next(api.list(f"/subscriptions/{api.subscription}/providers/{type}", VERSIONS[type], dict[str, Any]), None)
    except CloudError as error:
        return stopped(f"read {noun}", error)
    return Check(f"read {noun}", True)


def _read_container(api: ArmApi, container: Container) -> Check:
    action, root = f"read {container.replace('_', ' ')} tags", f"/subscriptions/{api.subscription}"
    try:
        if container == "subscription":
            api.get(root, CONTAINER_VERSIONS[container])
        else:
            next(api.list(f"{root}/resourcegroups", CONTAINER_VERSIONS[container], dict[str, Any]), None)
    except CloudError as error:
        return stopped(action, error)
    return Check(action, True)


def _may_tag(api: ArmApi) -> Check:
    """Check the identity's roles, since the Tags API has no dry run. This cannot detect locks or policies."""
    path = f"/subscriptions/{api.subscription}{_PERMISSIONS}"
    try:
        roles = list(api.list(path, _PERMISSIONS_VERSION, dict[str, Any]))
    except CloudError as error:
        return Check("write tags", None, f"It cannot list its own permissions. {error}", failed=error.retry)
    for role in roles:
        allowed, excepted = Patterns(role.get("actions") or ()), Patterns(role.get("notActions") or ())
        if allowed.match(_WRITE) and not excepted.match(_WRITE):
            return Check("write tags", True)
    return Check("write tags", False, f"None of its roles on the subscription has {_WRITE}.")
