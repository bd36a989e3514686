"""The rules by which a cloud chooses, from a resource's tags, whether to back it up or to retain it."""

from collections.abc import Callable, Collection
from functools import cached_property

from msgspec import Struct

from tagfollow.model import Child, Tags


class Condition(Struct, frozen=True):
    key: str
    fits: Callable[[str], bool]
    negated: bool = False  # as in IAM, a negated condition holds where the key is missing

    def holds(self, tags: Tags) -> bool:
        return (self.key in tags and self.fits(tags[self.key])) != self.negated


class Rule(Struct, frozen=True):
    """A rule covers a resource if it reaches it, `all_of` holds, and either it names it or one of `any_of` holds."""

    name: str
    any_of: tuple[Condition, ...] = ()
    all_of: tuple[Condition, ...] = ()
    reaches: Callable[[Child], bool] = lambda resource: True
    names: Callable[[Child], bool] = lambda resource: False
    caveat: str = ""  # a further condition, which tagfollow cannot check
    noun: str = "volume"  # the kind of resource that it covers
    on_joining: str = "That starts backups, which are billed."
    on_leaving: str = "Those backups stop."

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.any_of + self.all_of

    def covers(self, resource: Child, tags: Tags) -> bool:
        return (
            all(condition.holds(tags) for condition in self.all_of)
            and (any(condition.holds(tags) for condition in self.any_of) or self.names(resource))
            and self.reaches(resource)
        )

    def deciding_keys(self, before: Tags, after: Tags, joins: bool) -> tuple[str, ...]:
        """Return the keys whose changes make a resource join this rule, or leave it if `joins` is false."""
        return tuple(sorted({c.key for c in self.conditions if c.holds(before) != c.holds(after) == joins}))


class BackupRules(Struct, frozen=True, dict=True):
    """The rules of one account and region, as far as they could be read."""

    rules: tuple[Rule, ...] = ()
    unread: tuple[str, ...] = ()  # a sentence for each service whose rules could not be read

    def reading(self, keys: Collection[str]) -> list[Rule]:
        """Return the rules that have a condition on any of these keys."""
        return [rule for read, rule in self._with_keys if not read.isdisjoint(keys)]

    @cached_property
    def _with_keys(self) -> list[tuple[set[str], Rule]]:
        return [({condition.key for condition in rule.conditions}, rule) for rule in self.rules]


NO_RULES = BackupRules()
