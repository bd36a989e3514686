"""Finding resources by name, and reading them by id together with everything that they follow."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from tagfollow.cloud.kinds import DETACHED, DISKS, KINDS, upstream_of
from tagfollow.cloud.protocol import Observation
from tagfollow.model import Child, Role

from . import images, items
from .api import Ec2Api, Item
from .items import Instance
from .listings import (
    ADDRESSES,
    FOLLOWERS,
    IMAGES,
    INSTANCES,
    INTERFACES,
    OWN_IMAGES,
    SNAPSHOTS,
    VOLUMES,
    Listing,
    listing_of,
)

MAX_FILTER_LENGTH = 255


class _Attached(NamedTuple):
    roles: tuple[Role, ...]
    filter: str  # the filter that selects by instance id


_ATTACHED = {
    VOLUMES: _Attached(DISKS, "attachment.instance-id"),
    INTERFACES: _Attached(("nic",), "attachment.instance-id"),
    ADDRESSES: _Attached(("ip",), "instance-id"),
}
_OTHER_ROLES: dict[Listing, Role] = {VOLUMES: DETACHED, IMAGES: "image", SNAPSHOTS: "image"}


def supports_role(id: str, roles: Collection[Role]) -> bool:
    listing = listing_of(id)
    attached = _ATTACHED[listing].roles if listing in _ATTACHED else ()
    followers = (role for role, follower in FOLLOWERS.items() if follower.listing is listing)
    return any(role in roles for role in (*attached, *followers, _OTHER_ROLES.get(listing)))


def read_instances(api: Ec2Api, ids: Collection[str]) -> dict[str, Instance]:
    return items.instances(api.by_id(INSTANCES, ids))


def observe(api: Ec2Api, ids: Collection[str], roles: Collection[Role]) -> Observation:
    """Read these resources and link them to their instances. Asking for an image also reads its snapshots."""
    began, needed = time.time(), {*roles, *upstream_of(roles)}
    ids = [id for id in ids if listing_of(id) is INSTANCES or supports_role(id, roles)]
    instances = read_instances(api, _ids_in(INSTANCES, ids))
    asked_images = {image[IMAGES.id]: image for image in images.alive(api.by_id(OWN_IMAGES, _ids_in(IMAGES, ids)))}
    parts = [id for image in asked_images.values() for id in images.snapshots(image)]
    named = _with_upstream(api, [*ids, *parts], needed)
    seen = attached_children(api, began, instances, roles, named)
    for role, follower in FOLLOWERS.items():
        followers = following(role, named[follower.listing], seen.children) if role in needed else []
        if follower.listing is SNAPSHOTS and "image" in roles:
            followers = _with_images(api, set(ids), asked_images, named[SNAPSHOTS], followers)
        seen.children += followers
    found = {*instances, *asked_images, *(item[listing.id] for listing in named for item in named[listing])}
    seen.missing += [id for id in ids if id not in found]
    return seen.only({*roles, "snapshot"} if "image" in roles else roles)


def attached_children(
    api: Ec2Api,
    began: float,
    instances: dict[str, Instance],
    roles: Collection[Role],
    named: Mapping[Listing, list[Item]],
) -> Observation:
    """Return what is attached to `instances`, and the `named` items, each linked to all of its instances."""
    seen, known = Observation(began, parents=[instance.parent for instance in instances.values()]), dict(instances)
    for listing, attached in _ATTACHED.items():
        followed = any(role in roles for role in attached.roles)
        listed = api.where(listing, attached.filter, list(instances) if followed else ())
        found = {item[listing.id]: item for item in (*named.get(listing, ()), *listed)}
        holders = {id for item in found.values() for id in items.holders(item)}
        known |= read_instances(api, holders - known.keys())
        seen.children += [child for item in found.values() if (child := items.child(listing, item, known)).links]
        if listing is VOLUMES and DETACHED in roles:
            seen.children += [items.detached(volume) for volume in found.values() if items.is_detached(volume)]
        if listing is VOLUMES and followed:
            seen.missing += [id for parent in seen.parents for id in parent.disks if id not in found]
    return seen


def following(role: Role, listed: Iterable[Item], children: Iterable[Child]) -> list[Child]:
    """Return the items in `listed` that follow one of `children`."""
    follower = FOLLOWERS[role]
    upstream = {child.id: child for child in children if child.role in KINDS[role].follows}
    return [
        items.unlinked(follower.listing, item).following(upstream[item[follower.upstream]], role)
        for item in listed
        if item[follower.upstream] in upstream
    ]


def _ids_in(listing: Listing, ids: Iterable[str]) -> list[str]:
    return [id for id in ids if listing_of(id) is listing]


def _with_upstream(api: Ec2Api, ids: Collection[str], needed: Collection[Role]) -> dict[Listing, list[Item]]:
    """Read the resources among `ids`, and the disks that they follow."""
    wanted = dict.fromkeys(ids)
    read: dict[Listing, list[Item]] = {}
    for role, follower in reversed(FOLLOWERS.items()):
        read[follower.listing] = list(api.by_id(follower.listing, _ids_in(follower.listing, wanted)))
        if role in needed:
            wanted.update(dict.fromkeys(item[follower.upstream] for item in read[follower.listing]))
    return read | {listing: list(api.by_id(listing, _ids_in(listing, wanted))) for listing in _ATTACHED}


def _with_images(
    api: Ec2Api, asked: set[str], asked_images: dict[str, Item], snapshots: list[Item], of_disks: list[Child]
) -> list[Child]:
    """Return the images, then each snapshot once. A snapshot that images share goes only with its own image."""
    owners = images.owners(api, snapshots, asked_images)
    owner_ids = {id: image[IMAGES.id] for id, image in owners.items() if id in asked or image[IMAGES.id] in asked}
    every = asked_images | {image: owners[id] for id, image in owner_ids.items()}
    sources = read_instances(api, set(filter(None, map(images.source, every.values()))))
    linked = {id: images.child(image, sources) for id, image in every.items()}
    by_id = {snapshot.id: snapshot for snapshot in of_disks}
    parts = [
        images.image_snapshot(snapshot, linked[owner_ids[id]], by_id.get(id))
        for snapshot in snapshots
        if (id := snapshot[SNAPSHOTS.id]) in owner_ids
    ]
    return [*linked.values(), *parts, *(snapshot for snapshot in of_disks if snapshot.id not in owners)]


def find_by_name(api: Ec2Api, name: str, *, volumes: bool) -> list[str]:
    """Return the ids with this Name tag. A matching instance's volumes are left out, as they copy its Name."""
    instances = items.instances(_with_name(api, INSTANCES, name))
    found = [id for id, instance in instances.items() if not instance.parent.leaving]
    for volume in _with_name(api, VOLUMES, name) if volumes else ():
        if not any(attachment.get("InstanceId") in instances for attachment in items.attachments(volume)):
            found.append(volume[VOLUMES.id])
    return found


def _with_name(api: Ec2Api, listing: Listing, name: str) -> list[Item]:
    literal = re.sub(r"[*?\\]", r"\\\g<0>", name)  # in a filter, these are wildcards and their escape
    if len(literal) > MAX_FILTER_LENGTH:
        return []
    return [item for item in api.where(listing, "tag:Name", [literal]) if items.tags(item).get("Name") == name]
