"""The account's own AMIs and their snapshots."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from tagfollow.model import Child, Link

from . import items
from .api import Ec2Api, Item
from .items import Instance
from .listings import OWN_IMAGES, SNAPSHOTS

_DEAD = ("deregistered", "failed", "invalid", "error")
# EC2 describes a snapshot as "Created by CreateImage(i-…) for ami-…" or "Copied for DestinationAmi ami-… from …".
_MADE_FOR = re.compile(r"\bami-[0-9a-f]+\b")


def alive(listed: Iterable[Item]) -> Iterator[Item]:
    return (image for image in listed if image.get("State") not in _DEAD)


def source(image: Item) -> str:
    """Return the id of the instance that the image was made from. A copied or registered image has none."""
    return str(image.get("SourceInstanceId", ""))


def snapshots(image: Item) -> list[str]:
    """Return the ids of the image's snapshots. A pending image may not list them yet."""
    return [id for mapping in image.get("BlockDeviceMappings", ()) if (id := mapping.get("Ebs", {}).get("SnapshotId"))]


def owners(api: Ec2Api, listed: Collection[Item], known: Mapping[str, Item]) -> dict[str, Item]:
    """Return each snapshot's image by snapshot id. Prefer the image that it was made for, then the oldest."""
    made_for = {
        snapshot[SNAPSHOTS.id]: named[0]
        for snapshot in listed
        if (named := _MADE_FOR.search(snapshot.get("Description", "")))
    }
    unread = sorted(set(made_for.values()).difference(known))
    images = {**known, **{image[OWN_IMAGES.id]: image for image in alive(api.by_id(OWN_IMAGES, unread))}}
    found = {id: images[image] for id, image in made_for.items() if id in snapshots(images.get(image, {}))}
    others = {snapshot[SNAPSHOTS.id] for snapshot in listed}.difference(found)
    using = alive(api.where(OWN_IMAGES, "block-device-mapping.snapshot-id", sorted(others)))
    for image in sorted(using, key=lambda image: (image.get("CreationDate", ""), image[OWN_IMAGES.id])):
        for id in others.intersection(snapshots(image)):
            found.setdefault(id, image)
    return found


def child(image: Item, instances: Mapping[str, Instance]) -> Child:
    instance = instances.get(source(image))
    if instance is None or instance.parent.leaving:
        return replace(items.unlinked(OWN_IMAGES, image), own_role="image")
    return replace(items.unlinked(OWN_IMAGES, image), links=(Link(instance.parent, "image", "image"),))


def image_snapshot(snapshot: Item, image: Child, of_disk: Child | None) -> Child:
    """Return a snapshot that follows its image, and also its disk if `of_disk` links it to one.

    The source instance is often being terminated when its image is ready. Its disk is then ignored, so that the
    snapshot still gets the image's tags.
    """
    of_image = items.unlinked(SNAPSHOTS, snapshot).following(image, "snapshot")
    if of_disk is None:
        return of_image
    (disk,) = of_disk.upstream
    if disk.skip or any(link.parent.leaving for link in disk.links):
        return of_image
    return replace(of_image, links=of_disk.links or of_image.links, upstream=(image, disk))
