"""How a source's keys are treated. Each function adds what the policy says to the bare facts about one key."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.kinds import kind_of
from tagfollow.ledger.records import Origin, Record
from tagfollow.model import Child
from tagfollow.policy.key_classes import is_expiry, must_not_spread
from tagfollow.policy.model import Policy
from tagfollow.report import Reason

from . import seeds
from .options import PlanOptions
from .verdicts import Key, Take


class Subject(NamedTuple):
    """The child that is being planned."""

    child: Child
    record: Record
    options: PlanOptions


Treatment = Callable[[Key, Subject], Key]


def as_pin(key: Key, subject: Subject) -> Key:
    options = subject.options
    return replace(key, take="asked" if options.take_over.match(key.name) else "pin", remove=options.policy.remove)


def as_copy(key: Key, subject: Subject) -> Key:
    child, _, options = subject
    policy = options.policy
    if _is_history(child, key.name, policy):
        return replace(key, history=not _follows_on_history(key, child), remove=policy.remove)
    on_parents = _values_on_parents(key.name, subject)
    return replace(
        key,
        inherited=key.has in on_parents or _is_misspelt_value(key, policy),
        take=_take(key.name, options),
        fill=policy.fills(key.name),
        seed=seeds.is_taken(key, on_parents, child, subject.record, policy),
        refreshable=seeds.awaits_refresh(key, on_parents, child, subject.record),
        purge=_purge(key.name, options) if child.links else None,
        remove=_may_remove(subject),
    )


def as_guarded(key: Key, subject: Subject) -> Key:
    """The child has its own value for a guarded key that nothing names. It is neither adopted nor replaced."""
    key = as_copy(key, subject)
    claim = None if key.claim and key.claim.theirs == key.has else key.claim
    is_quiet = key.fill or key.has == key.want
    return replace(key, claim=claim, fill=is_quiet, take=None, seed=False, inherited=False, refreshable=False)


def as_own_value(key: Key, subject: Subject) -> Key:
    """The value is copied from the child's wrong spellings, so the copy is no more ours than any of those."""
    child, record, options = subject
    fold = options.rules.fold
    origins: set[Origin | None] = set()
    for name, value in child.tags.items():
        if fold(name) != fold(key.name) == fold(options.right_key(name)):
            claim = record.claims.get(fold(name))
            origins.add(claim.origin if claim and value in claim.values and value != claim.theirs else None)
    origin: Origin | None = None if None in origins else "adopted" if "adopted" in origins else "added"
    claim = None if key.has in (None, key.want) and origin is None else key.claim
    return replace(as_copy(key, subject), claim=claim, origin=origin)


def as_default(key: Key, subject: Subject) -> Key:
    child, _, options = subject
    history = _is_history(child, key.name, options.policy) and not _follows_on_history(key, child)
    return replace(key, default=True, fill=True, history=history, remove=_may_remove(subject))


def _is_history(child: Child, key: str, policy: Policy) -> bool:
    """Whether the child keeps the value that it has. One whose VM is gone has nothing left to keep in step with."""
    kind = kind_of(child.role)
    is_refreshed = policy.refresh_snapshots.match(key) and bool(child.links or child.upstream)
    return kind.at_rest or (kind.history and not is_refreshed)


def _follows_on_history(key: Key, child: Child) -> bool:
    """On a snapshot or an image, only our copy of an expiry key follows, and only a harmful copy is withdrawn."""
    if kind_of(child.role).at_rest or key.claim is None or key.has not in key.claim.values:
        return False
    if key.want is None and must_not_spread(key.name, key.has):
        return True
    return is_expiry(key.name, key.has) and bool(child.links or child.upstream)


def _may_remove(subject: Subject) -> bool:
    """A key that went with the VM is not one that the VM lost."""
    return subject.options.policy.remove and bool(subject.child.links)


def _values_on_parents(name: str, subject: Subject) -> list[str]:
    options = subject.options
    fold, tags = options.rules.fold, (tag for link in subject.child.links for tag in link.parent.tags.items())
    return [value for other, value in tags if fold(options.right_key(other)) == fold(name)]


def _is_misspelt_value(key: Key, policy: Policy) -> bool:
    return key.has is not None and policy.right_values(key.name, key.has) == (key.want,)


def _take(name: str, options: PlanOptions) -> Take | None:
    if options.take_over.match(name) and not options.policy.fills(name):
        return "asked"
    return "policy" if options.policy.takes(name) else None


def _purge(name: str, options: PlanOptions) -> Reason | None:
    if options.policy.retire.match(name):
        return "retired"
    return "mirrored" if options.policy.mirrors(name) else None
