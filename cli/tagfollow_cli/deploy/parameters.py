"""The templates' parameters: those that the policy decides, and those that the user may set."""

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from tagfollow.errors import BadInput
from tagfollow.policy.model import Policy


class Switch(NamedTuple):
    """A parameter that adds events and rights. It has no name on a cloud whose template lacks it."""

    aws: str | None
    azure: str | None
    is_on: Callable[[Policy], bool]


SWITCHES = (
    Switch("FollowNic", "followNic", lambda policy: "nic" in policy.follow),
    Switch("FollowIp", "followIp", lambda policy: "ip" in policy.follow),
    Switch("FollowSnapshot", "followSnapshot", lambda policy: "snapshot" in policy.follow),
    Switch("FollowImage", "followImage", lambda policy: "image" in policy.follow),
    Switch(None, "followRestorePoint", lambda policy: "restore_point" in policy.follow),
    Switch(None, "inheritResourceGroup", lambda policy: "resource_group" in policy.inherited),
    Switch(None, "inheritSubscription", lambda policy: "subscription" in policy.inherited),
    Switch(None, "hasPins", lambda policy: any(id.startswith("/") for id in policy.pinned)),
)


def refuse_unknown(given: Iterable[str], settable: Collection[str]) -> None:
    known = {name.lower(): name for name in settable}
    for name in given:
        if name not in settable:
            near = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
            choices = f"use one of: {', '.join(settable)}" if settable else "nothing can"
            raise BadInput(f"{name} cannot be set here; {f'did you mean {known[near[0]]}?' if near else choices}")


def listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.replace(",", " ").split()))
