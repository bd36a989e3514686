"""The policy's tables, and the marker types that tell the parser how to check a value."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property

from msgspec import Struct

from tagfollow.model import Parent, Tags

from . import pin_forms, templates
from .patterns import ALL, NONE, Patterns


class Table(dict[str, str]):
    """A table of text values."""


class Templates(Table):
    pass


class Resources(tuple[str, ...]):
    pass


class Keys(tuple[str, ...]):
    """Keys that are named in full, without wildcards."""


class Parents(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    tags: Mapping[str, Patterns] = {}
    resource_groups: Patterns = ALL
    exclude_tags: Mapping[str, Patterns] = {}
    exclude_resource_groups: Patterns = NONE

    @cached_property
    def has_filters(self) -> bool:
        """Return whether these settings could leave out any VM."""
        by_group = self.resource_groups.patterns != ALL.patterns or self.exclude_resource_groups.patterns
        return bool(self.tags or self.exclude_tags or by_group)

    def admit(self, parent: Parent) -> bool:
        if not self.has_filters:
            return True
        if self.exclude(parent) or not all(_has(parent.tags, *line) for line in self.tags.items()):
            return False
        return parent.group is None or self.resource_groups.match(parent.group)

    def exclude(self, parent: Parent) -> bool:
        by_group = parent.group is not None and self.exclude_resource_groups.match(parent.group)
        return by_group or any(_has(parent.tags, *line) for line in self.exclude_tags.items())


def _has(tags: Tags, key: str, values: Patterns) -> bool:
    value = templates.look_up(tags, key)
    return value is not None and values.match(value)


class Inherit(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys that resources inherit from their VM's subscription and resource group."""

    subscription: Keys = Keys()
    resource_group: Keys = Keys()


class Filter(Struct, frozen=True, forbid_unknown_fields=True):
    """The resources of one type that have all of these tags."""

    type: str
    tags: Mapping[str, Patterns]

    def __post_init__(self) -> None:
        pin_forms.check_type(self.type)
        if not self.tags:
            raise ValueError("a filter needs at least one tag, or it would match every resource of its type")
        for key, values in self.tags.items():
            if not key or "*" in key or not values.patterns:
                raise ValueError(f"{key!r} would match nothing; name a key in full, and give it at least one value")

    def admits(self, tags: Tags) -> bool:
        return all(_has(tags, *line) for line in self.tags.items())


class Pin(Struct, frozen=True, forbid_unknown_fields=True):
    tags: Table
    resources: Resources | None = None
    match: Filter | None = None

    def __post_init__(self) -> None:
        if (self.resources is None) == (self.match is None):
            raise ValueError("a pin needs either `resources` or `match`, and not both")


class Accept(Struct, frozen=True, forbid_unknown_fields=True):
    """An intended difference. The keys are left alone on these resources, and on what follows these VMs."""

    resources: Resources
    keys: Patterns
    reason: str
    until: date | None = None  # the last day, in UTC

    def __post_init__(self) -> None:
        if not (self.resources and self.keys.patterns and self.reason.strip()):
            raise ValueError("`resources`, `keys` and `reason` may not be empty")

    def has_lapsed(self, today: date) -> bool:
        return self.until is not None and today > self.until
