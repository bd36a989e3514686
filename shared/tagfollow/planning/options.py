"""Everything that a plan depends on besides the resource and its record."""

from collections.abc import Callable, Collection
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct

from tagfollow.model import Child, Parent, TagRules, Tags
from tagfollow.policy.key_classes import GUARDED, KeyClass, class_of, masked
from tagfollow.policy.model import Policy
from tagfollow.policy.patterns import NONE, Patterns
from tagfollow.policy.tables import Accept
from tagfollow.report import ChangeIdentity


class PlanOptions(Struct, frozen=True, dict=True):
    policy: Policy
    rules: TagRules
    take_over: Patterns = NONE
    resume: bool = False
    account: str = ""  # its id, where the policy has defaults for particular ones
    today: date = date.min  # in UTC
    approved: frozenset[ChangeIdentity] | None = None  # None where no approval is needed

    def forgives(self, key: str) -> bool:
        """Return whether this run forgets that the key was undone, or that something else kept removing it."""
        return self.resume or self.take_over.match(key)

    def protects(self, key: str) -> bool:
        return self.policy.protects(key) or self.rules.is_reserved(key)

    @cached_property
    def may_want(self) -> Callable[[str], bool]:
        """Return whether a key is neither protected nor retired. It is cached, since it is asked of every tag."""
        return lru_cache(4096)(lambda key: not (self.protects(key) or self.policy.retire.match(key)))

    def names(self, key: str) -> bool:
        """Return whether the policy or `--take-over` names the key in full, for every resource."""
        return key.lower() in self._named

    def guard(self, key: str, value: str | None, spelt: str = "") -> KeyClass | None:
        """Return the class of a tag that is guarded and not named, and None for any other tag.

        `spelt` is the key under which the value was found. That counts too, or a wide pattern in `[keys]` could carry
        a secret into a harmless key.
        """
        if self.names(key):
            return None
        if (found := class_of(key, value)) in GUARDED:
            return found
        return self.guard(spelt, value) if spelt else None

    def follows(self, key: str, value: str | None) -> bool:
        """Return whether a VM's tag is copied to a resource that does not have it yet."""
        right = self.right_key(key)
        return self.policy.includes(right) and self.may_want(right) and not self.guard(right, value, key)

    def shareable(self, tags: Tags, asked: Collection[str] = ()) -> dict[str, str]:
        """Return the tags that a report may repeat: `Name`, those that follow, and the `asked` keys. Never a secret."""
        named = {"name", *map(str.lower, asked)}
        shown = ((key, value) for key, value in tags.items() if key.lower() in named or self.follows(key, value))
        return {key: masked(key, value) or "" for key, value in shown}

    @cached_property
    def _named(self) -> set[str]:
        keys = (*self.policy.named_keys(self.account), *self.take_over.literals)
        return {spelling.lower() for key in keys for spelling in (key, self.right_key(key))}

    @cached_property
    def recent_vms(self) -> dict[str, tuple[Parent, Any]]:
        """The desired tags of the VMs that were planned last, by id."""
        return {}

    def right_keys(self, key: str) -> tuple[str, ...]:
        """Return the right spellings that the key matches. A protected key is never respelt, nor made from another."""
        rights = self.policy.key_spellings.rights(key)
        return () if rights and any(map(self.protects, (key, *rights))) else rights

    def right_key(self, key: str) -> str:
        rights = self.right_keys(key)
        return rights[0] if len(rights) == 1 else key

    def acceptance(self, child: Child, key: str) -> Accept | None:
        """Return the `[[accept]]` entry that leaves this key of this resource alone, if there is one."""
        names = (child.id, *child.parents, *child.holders)
        entries = (entry for id in names for entry in self.policy.accepted.get(id, ()))
        return next((entry for entry in entries if entry.keys.match(key) and not entry.has_lapsed(self.today)), None)
