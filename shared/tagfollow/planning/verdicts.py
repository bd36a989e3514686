"""What is done about one key of one child. The branches are the rows of the tables in docs/rules.md."""

from typing import Literal

from msgspec import Struct

from tagfollow.ledger.records import Claim, Origin, Reading
from tagfollow.report import FindingKind, Reason

Take = Literal["policy", "asked", "pin"]


class Key(Struct, frozen=True):
    name: str
    want: str | None
    has: str | None
    claim: Claim | None
    restorable: bool  # the count of strips is below `restores`
    undone: bool = False
    named: bool = False  # the policy names it in full, or gives it to this child
    # What its treatment adds:
    inherited: bool = False  # the child has the parent's own value for this key
    take: Take | None = None  # why it is written over a value that is not ours
    history: bool = False  # what it has stays
    fill: bool = False
    seed: bool = False  # the cloud's own copy, met for the first time
    refreshable: bool = False  # perhaps the cloud's own copy, which a setting would replace
    default: bool = False  # the wanted value replaces only one that would otherwise be removed
    purge: Reason | None = None  # if unwanted it goes, whoever wrote it
    remove: bool = True
    origin: Origin | None = "added"  # of the claim on a value that is added; None leaves the value the child's own


class Verdict(Struct, frozen=True):
    claim: Claim | None  # what the record holds as long as nothing is written
    write: Reason | None = None
    origin: Origin | None = None  # of the claim that the write makes; None makes none
    finding: FindingKind | None = None
    strip: bool = False  # the write counts as a strip


def decide(key: Key, read: Reading) -> Verdict:
    is_missing = key.has is None and key.want is not None
    if key.history and not is_missing:
        return Verdict(key.claim)
    verdict = _by_ownership(key, read)
    if key.undone and key.has != key.want and (key.claim or verdict.write):
        return Verdict(key.claim, finding="contested")
    return verdict


def _by_ownership(key: Key, read: Reading) -> Verdict:
    if key.want is None:
        return _unwanted(key, read)
    if key.default and key.has not in (None, key.want) and not (otherwise := _unwanted(key, read)).write:
        return otherwise
    return _unclaimed(key, read) if key.claim is None else _claimed(key, key.claim, read)


def _unclaimed(key: Key, read: Reading) -> Verdict:
    if key.has is None:
        return Verdict(None, write="missing", origin=key.origin)
    if key.fill:
        return Verdict(None)
    differs = key.has != key.want
    if key.seed:
        claim = Claim("taken", (key.has,), theirs=key.has if differs else None, refresh=differs, seed=not differs)
        return Verdict(claim, write="taken" if differs else None, origin="taken")
    if key.inherited or not differs:
        if not read.settled:
            return Verdict(None, finding="unsettled")
        return Verdict(Claim("adopted", (key.has,)), write="followed" if differs else None, origin="adopted")
    if key.take:
        return Verdict(None, write="taken", origin="taken")
    # An outdated read may show a value of ours that has since been removed, and its claim dropped.
    return Verdict(None, finding="unsettled" if read.outdated else "conflict")


def _claimed(key: Key, claim: Claim, read: Reading) -> Verdict:
    is_ours = key.has in claim.values
    if not is_ours and not read.settled:
        return Verdict(claim, finding="unsettled")
    if key.has == key.want:
        settled = Claim(claim.origin, (key.has,), seed=claim.seed and is_ours)
        return Verdict(settled if read.conclusive else claim.allowing(key.has))
    if is_ours:
        return _updated(key, claim)
    is_stripped = key.has is None or key.inherited
    if key.take:
        return _taken_back(key, claim, is_stripped)
    if is_stripped and key.restorable:
        return Verdict(claim, write="restored", origin=claim.origin, strip=True)
    if is_stripped:
        return Verdict(claim, finding="contested")
    return Verdict(None if read.calm else claim, finding=None if key.fill else "conflict")


def _updated(key: Key, claim: Claim) -> Verdict:
    """The child has one of the values that we claim, and another is wanted."""
    if key.has is None:
        never_stood = claim.values == (None,)
        return Verdict(claim, write="missing", origin="added" if never_stood else claim.origin)
    return Verdict(claim, write="taken" if key.has == claim.theirs else "followed", origin=claim.origin)


def _taken_back(key: Key, claim: Claim, is_stripped: bool) -> Verdict:
    counts_as_strip = key.take != "asked"
    finding: FindingKind | None = "contested" if counts_as_strip and not key.restorable else None
    if is_stripped:
        return Verdict(claim, write="restored", origin=claim.origin, finding=finding, strip=counts_as_strip)
    return Verdict(claim, write="taken", origin="taken", finding=finding, strip=counts_as_strip)


def _unwanted(key: Key, read: Reading) -> Verdict:
    claim, is_present = key.claim, key.has is not None
    if claim is None:
        return Verdict(None, write=key.purge if is_present else None)
    may_follow_again = not claim.pinned  # a dropped pin is at last forgotten, and its resource no longer read
    if is_present and claim.origin == "adopted" and may_follow_again and not key.purge:
        return Verdict(claim)
    is_ours = key.has in claim.values
    if not is_ours and not read.settled:
        return Verdict(claim, finding="unsettled")
    # A take-over that never replaced the value does not remove it.
    we_wrote_it = is_present and is_ours and key.has != claim.theirs
    if we_wrote_it and key.remove and _is_removable(claim):
        return Verdict(claim, write="unwanted", origin=claim.origin)
    if is_present and key.purge:
        return Verdict(claim, write=key.purge, origin=claim.origin)
    if we_wrote_it and may_follow_again:
        return Verdict(claim)
    return Verdict(None if read.conclusive else claim)


def _is_removable(claim: Claim) -> bool:
    """A pin's resource is another team's: a key that was there before the pin stays after it."""
    return claim.origin == "added" or (claim.origin == "taken" and not claim.pinned)
