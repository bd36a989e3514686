"""The model of one instance of a Terraform resource, with the tags that the file shows on it."""

import re
from typing import Any, NamedTuple

from msgspec import Struct

from tagfollow.documents import dig
from tagfollow.model import TagRules
from tagfollow_cli import clouds

INSTANCE = "aws_instance"
SPOT_REQUEST = "aws_spot_instance_request"  # Its `id` and `tags` belong to the request, not the instance.
SINGLE_TAG = "aws_ec2_tag"

# The paths of the attributes that hold a whole tag map.
ROOT = ("root_block_device", "tags")
VOLUMES = ("volume_tags",)
TAGS = ("tags",)

INDEX = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
UNKNOWN = "\N{OBJECT REPLACEMENT CHARACTER}"  # stands for a value that is known only after apply


class ModuleInstance(NamedTuple):
    name: str
    key: str  # the index with its brackets, or empty


ModulePath = tuple[ModuleInstance, ...]


def module_path(address: str) -> ModulePath:
    return tuple(ModuleInstance(*match) for match in re.findall(rf"module\.([\w-]+)({INDEX})?", address))


def module_address(path: ModulePath) -> str:
    return ".".join(f"module.{name}{index}" for name, index in path)


class Resource(Struct, frozen=True, eq=False):
    plan: int  # the number of its plan or state in the file
    address: str
    module: ModulePath
    managed: bool  # not a data source
    type: str
    name: str
    values: dict[str, Any]  # as stored in a state, or as they will be after a plan is applied
    before: dict[str, Any] | None  # as a plan found them in the cloud; None in a state and for a new resource
    recorded: dict[str, Any] | None  # as stored in the state before the plan refreshed it
    unknown: Any  # mirrors `values`, with true wherever a value is known only after apply
    sensitive: Any  # mirrors `values`, with true wherever a value is sensitive
    sensitive_before: Any

    @property
    def id(self) -> str:
        """The id that other resources refer to, in lower case. It is empty until the resource exists."""
        return self.text("spot_instance_id" if self.type == SPOT_REQUEST else "id").lower()

    @property
    def block(self) -> str:
        """Its address within its module, without an index."""
        return f"{'' if self.managed else 'data.'}{self.type}.{self.name}"

    @property
    def source(self) -> str:
        """The address without any index, which all instances of one configuration block share."""
        return "".join(f"module.{instance.name}." for instance in self.module) + self.block

    @property
    def rules(self) -> TagRules:
        return clouds.of_terraform_type(self.type).rules

    @property
    def api_type(self) -> str:
        """The Azure resource type that an `azapi` resource names, in lower case and without the API version."""
        return self.text("type").lower().partition("@")[0]

    def text(self, *path: str) -> str:
        return next((str(value) for value in dig(self.values, *path) if isinstance(value, str | int)), "")

    def is_unknown(self, *path: str) -> bool:
        return _marked(self.unknown, path)

    def is_sensitive(self, *path: str) -> bool:
        return _marked(self.sensitive, path) or _marked(self.sensitive_before, path)

    def tags(self, *path: str) -> dict[str, str]:
        pending = {key: UNKNOWN for key, mark in _table(self.unknown, path).items() if mark is True}
        return tag_map(self.values, *path) | pending

    def secrets(self, *path: str) -> set[str]:
        """Return the sensitive values in the tag map at `path`."""
        tags = (*self.tags(*path).items(), *tag_map(self.before, *path).items())
        return {value for key, value in tags if value and self.is_sensitive(*path, key)}


def tag_map(values: Any, *path: str) -> dict[str, str]:
    return {key: value for key, value in _table(values, path).items() if isinstance(value, str)}


def all_tags(values: Any, *path: str) -> dict[str, str]:
    """Return the tags at `path`, including the AWS provider's default tags."""
    return tag_map(values, *path, "tags_all") | tag_map(values, *path, "tags")


def _table(values: Any, path: tuple[str, ...]) -> dict[str, Any]:
    return next((found for found in dig(values, *path) if isinstance(found, dict)), {})


def _marked(marks: Any, path: tuple[str, ...]) -> bool:
    return any(mark is True for depth in range(len(path) + 1) for mark in dig(marks, *path[:depth]))
