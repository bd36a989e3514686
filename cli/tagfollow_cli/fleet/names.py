"""Resolving an id or a name that the user typed to a resource."""

from collections.abc import Callable, Iterable

from tagfollow.cloud.pace import in_parallel
from tagfollow.errors import BadInput, CloudError
from tagfollow.provider import NamedResource, Place, Provider, Sought
from tagfollow.report import Failure

_NOUNS: dict[Sought, str] = {"vm": "a VM", "resource": "a resource", "container": "a resource"}


def title(place: Place) -> str:
    return f"{place.name} ({place.label})" if place.name else place.label


def resolve(
    cloud: Provider, text: str, sought: Sought, places: Callable[[], Iterable[Place | Failure]]
) -> NamedResource:
    """Return the resource that the text means. An id needs no call. A name must be unique across all places."""
    resource = cloud.parse_resource(text)
    if resource and (resource.is_vm or sought != "vm"):
        return resource
    no_id = (
        f"{text or 'an empty argument'} is not the id of {_NOUNS[sought]} on {cloud.name}, such as {cloud.example_vm}"
    )
    is_meant_as_id = resource or cloud.owns_id(text)
    if is_meant_as_id or not text:
        raise BadInput(no_id)
    searched = _search(text, sought, places())
    found = {id: place for place, ids in searched.items() for id in ids}
    if len(found) > 1:
        listed = ", ".join(f"{id} in {title(found[id])}" for id in sorted(found))
        raise BadInput(f"{len(found)} resources are named {text}; give one of these ids: {listed}")
    if found and (resource := cloud.parse_resource(next(iter(found)))):
        return resource
    advice = f"; to choose a region, give --region {text}" if cloud.owns_home(text) else ""
    wanted = "VM" if sought == "vm" else "VM or disk"
    raise BadInput(f"{no_id}, and no {wanted} in {' or '.join(sorted(map(title, searched)))} has that name{advice}")


def _search(name: str, sought: Sought, places: Iterable[Place | Failure]) -> dict[Place, list[str]]:
    """Search every place. One that cannot be searched stops the command, since the resource may be there."""

    def unsearched(where: str, cause: CloudError | Failure) -> CloudError:
        advice = "Give its id, or leave that place out."
        return CloudError(cause.code, f"The name {name} could not be searched for in {where}. {cause.message} {advice}")

    def find(place: Place) -> list[str]:
        try:
            return place.find(name, sought)
        except CloudError as error:
            raise unsearched(title(place), error) from None

    reached = []
    for place in places:
        if isinstance(place, Failure):
            raise unsearched(place.resource, place)
        reached.append(place)
    return dict(in_parallel(find, reached))
