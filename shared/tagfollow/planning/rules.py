"""Merge rules, which say how a desired tag is merged with the value that a resource already has.

Each source of tags has a rule. A rule adds what the policy allows to the bare facts about one key.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.kinds import kind_of
from tagfollow.ledger.records import Origin, Record
from tagfollow.model import Child
from tagfollow.policy.key_classes import KeyClass, is_expiry, must_not_spread
from tagfollow.policy.model import Policy
from tagfollow.report import Reason

from . import creation_copies
from .decisions import KeyState, TakeOver
from .options import PlanOptions


class Subject(NamedTuple):
    """The resource that is being planned."""

    child: Child
    record: Record
    options: PlanOptions


MergeRule = Callable[[KeyState, Subject], KeyState]


def as_pin(key: KeyState, subject: Subject) -> KeyState:
    options = subject.options
    take_over: TakeOver = "asked" if options.take_over.match(key.name) else "pin"
    return replace(key, take_over=take_over, remove=options.policy.remove)


def as_copy(key: KeyState, subject: Subject) -> KeyState:
    child, record, options = subject
    policy = options.policy
    if _is_history(child, key.name, policy):
        return replace(key, history=not _follows_on_history(key, child), remove=policy.remove)
    on_vms = _values_on_vms(key.name, subject)
    return replace(
        key,
        inherited=key.present in on_vms or _is_misspelt_value(key, policy),
        take_over=_take_over(key.name, options),
        fill=policy.fills(key.name),
        creation_copy=creation_copies.is_taken(key, on_vms, child, record, policy),
        refreshable=creation_copies.awaits_refresh(key, on_vms, child, record),
        purge=_purge(key.name, options) if child.links else None,
        remove=_may_remove(subject),
    )


def as_guarded(key: KeyState, subject: Subject) -> KeyState:
    """Neither adopt nor replace the resource's own value for a guarded key that the policy does not name."""
    key = as_copy(key, subject)
    claim = None if key.claim and key.claim.theirs == key.present else key.claim
    fill = key.fill or key.present == key.desired
    return replace(key, claim=claim, fill=fill, take_over=None, creation_copy=False, inherited=False, refreshable=False)


def as_own_value(key: KeyState, subject: Subject) -> KeyState:
    """Copy a value from the resource's own wrong spellings to the right one."""
    child, record, options = subject
    fold = options.rules.fold
    origins: set[Origin | None] = set()
    for name, value in child.tags.items():
        if fold(name) != fold(key.name) == fold(options.right_key(name)):
            claim = record.claims.get(fold(name))
            origins.add(claim.origin if claim and value in claim.values and value != claim.theirs else None)
    origin = weakest_origin("added", origins)
    claim = None if key.present in (None, key.desired) and origin is None else key.claim
    return replace(as_copy(key, subject), claim=claim, origin=origin)


def as_default(key: KeyState, subject: Subject) -> KeyState:
    child, _, options = subject
    history = _is_history(child, key.name, options.policy) and not _follows_on_history(key, child)
    return replace(key, default=True, fill=True, history=history, remove=_may_remove(subject))


def weakest_origin(origin: Origin, sources: Collection[Origin | None]) -> Origin | None:
    """Return the origin of a respelt value, which is no more ours than any of the keys that it came from.

    None stands for the resource's own value.
    """
    if None in sources:
        return None
    return "adopted" if "adopted" in sources else origin


class DesiredTag(NamedTuple):
    """A tag that a resource should have."""

    key: str
    value: str | None  # None where its sources disagree
    source: str  # in words, for `explain`
    rule: MergeRule = as_copy
    source_key: str = ""  # its key in the source, where that is a different one
    ambiguity: str = ""  # why it has no value, and what to do about that
    named: bool = False  # a template, a control tag or a pin gives this very key to this resource
    guard: KeyClass | None = None  # its class, if it is guarded and nothing names it

    @property
    def pinned(self) -> bool:
        return self.rule is as_pin

    def as_ambiguous(self, why: str) -> "DesiredTag":
        return self._replace(value=None, ambiguity=why)


DesiredTags = dict[str, DesiredTag]  # by folded key


def is_named(key: str, tag: DesiredTag | None, options: PlanOptions) -> bool:
    """Return whether the key is named for every resource, or for the one that should have this tag."""
    return options.names(key) or (tag is not None and tag.named)


def _is_history(child: Child, key: str, policy: Policy) -> bool:
    """Return whether the resource keeps its value. One whose VM is gone has nothing to be refreshed from."""
    kind = kind_of(child.role)
    is_refreshed = policy.refresh_snapshots.match(key) and bool(child.links or child.upstream)
    return kind.add_only or (kind.history and not is_refreshed)


def _follows_on_history(key: KeyState, child: Child) -> bool:
    """On a snapshot or an image, only our copy of an expiry key follows, and only a harmful copy is withdrawn."""
    if kind_of(child.role).add_only or key.claim is None or key.present not in key.claim.values:
        return False
    if key.desired is None and must_not_spread(key.name, key.present):
        return True
    return is_expiry(key.name, key.present) and bool(child.links or child.upstream)


def _may_remove(subject: Subject) -> bool:
    """A VM that is gone has not dropped its keys, so a resource without a VM keeps them."""
    return subject.options.policy.remove and bool(subject.child.links)


def _values_on_vms(name: str, subject: Subject) -> list[str]:
    options = subject.options
    fold, tags = options.rules.fold, (tag for link in subject.child.links for tag in link.parent.tags.items())
    return [value for other, value in tags if fold(options.right_key(other)) == fold(name)]


def _is_misspelt_value(key: KeyState, policy: Policy) -> bool:
    return key.present is not None and policy.right_values(key.name, key.present) == (key.desired,)


def _take_over(name: str, options: PlanOptions) -> TakeOver | None:
    if options.take_over.match(name) and not options.policy.fills(name):
        return "asked"
    return "policy" if options.policy.takes(name) else None


def _purge(name: str, options: PlanOptions) -> Reason | None:
    if options.policy.retire.match(name):
        return "retired"
    return "mirrored" if options.policy.mirrors(name) else None
