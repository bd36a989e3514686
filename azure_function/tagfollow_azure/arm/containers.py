"""The tags of a subscription and its resource groups."""

from collections.abc import Collection
from functools import cached_property

from tagfollow.errors import CloudError
from tagfollow.model import Container, Containers, Tags
from tagfollow_azure import ids

from .api import ArmApi
from .machines import tags
from .shapes import Resource

CONTAINER_VERSIONS: dict[Container, str] = {"subscription": "2022-12-01", "resource_group": "2021-04-01"}


class ContainerReader:
    """Reads each container once, when it is first needed, and remembers errors too."""

    def __init__(self, api: ArmApi, inherited: Collection[Container], lists: bool) -> None:
        self._api, self._inherited, self._lists = api, inherited, lists
        self._root = f"/subscriptions/{api.subscription}"
        self._read: dict[str, Tags | CloudError] = {}

    def __call__(self, id: str) -> Containers | CloudError:
        found: dict[Container, Tags] = {}
        for container in self._inherited:
            path = self._root if container == "subscription" else f"{self._root}/resourcegroups/{ids.split(id).group}"
            if path not in self._read:
                self._read[path] = self._tags(container, path)
            if isinstance(held := self._read[path], CloudError):
                return held
            found[container] = held
        return found

    def _tags(self, container: Container, path: str) -> Tags | CloudError:
        listed = self._groups if self._lists and container == "resource_group" else {}
        if isinstance(listed, CloudError):
            return _unreadable(path, listed)
        try:
            return listed[path] if path in listed else tags(self._api.get(path, CONTAINER_VERSIONS[container]))
        except CloudError as error:
            return _unreadable(path, error)

    @cached_property
    def _groups(self) -> dict[str, Tags] | CloudError:
        try:
            listed = self._api.list(f"{self._root}/resourcegroups", CONTAINER_VERSIONS["resource_group"], Resource)
            return {group.id.lower(): tags(group) for group in listed}
        except CloudError as error:
            return error


def _unreadable(path: str, error: CloudError) -> CloudError:
    message = f"It inherits from {path}, whose tags cannot be read. {error.message}"
    return CloudError(error.code, message, error.kind, error.retry_after)
