"""The kinds that follow another resource and not a VM."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tagfollow.cloud.kinds import KINDS
from tagfollow.model import Child, Role
from tagfollow_azure import ids

from .captures import CAPTURES
from .machines import unlinked
from .shapes import Resource


class Upstream(NamedTuple):
    id: str
    identity: str | None = None  # tells the source disk from a later one with the same name


class Follower(NamedTuple):
    type: str
    upstream: Callable[[Resource], Upstream]


def _copied_from(snapshot: Resource) -> Upstream:
    origin = snapshot.properties.creation_data
    return Upstream((origin.source_resource_id or "").lower(), origin.source_unique_id)


# Each role comes after those that it follows.
FOLLOWERS: dict[Role, Follower] = {"snapshot": Follower(ids.SNAPSHOT, _copied_from)}


def roles_of(type: str) -> tuple[Role, ...]:
    types = CAPTURES | {role: follower.type for role, follower in FOLLOWERS.items()}
    return ids.ATTACHED.get(type) or tuple(role for role in types if types[role] == type)


def following(role: Role, resources: Iterable[Resource], children: Mapping[str, Child]) -> list[Child]:
    """Return the `resources` that follow one of `children`."""
    found = []
    for resource in resources:
        id, identity = FOLLOWERS[role].upstream(resource)
        upstream = children.get(id)
        if upstream and upstream.role in KINDS[role].follows and identity in (None, upstream.identity):
            found.append(unlinked(resource).following(upstream, role))
    return found
