"""Decides what happens to one key of one resource. The branches are the rows of the tables in docs/rules.md."""

from typing import Literal

from msgspec import Struct

from tagfollow.ledger.records import Claim, Origin, Reading
from tagfollow.report import FindingKind, Reason

TakeOver = Literal["policy", "asked", "pin"]


class KeyState(Struct, frozen=True):
    """Everything that the decision about one key depends on."""

    name: str
    desired: str | None
    present: str | None
    claim: Claim | None
    restorable: bool = True  # something else has removed it fewer than `restores` times
    undone: bool = False
    named: bool = False  # the policy names it in full, or gives it to this resource
    # The key's merge rule sets the remaining fields.
    inherited: bool = False  # the present value is the VM's own value for this key
    take_over: TakeOver | None = None  # why a value that is not ours may be overwritten
    history: bool = False  # the present value stays, as on a snapshot
    fill: bool = False  # a different value stays without being reported as a conflict
    creation_copy: bool = False  # the cloud copied the present value when it created the disk
    refreshable: bool = False  # it may be such a copy, and `refresh_data_disks` would replace it
    default: bool = False  # the desired value replaces only a value that would otherwise be removed
    purge: Reason | None = None  # if the key is not desired, it is removed whoever wrote it
    remove: bool = True  # our own copy is removed when it is no longer desired
    origin: Origin | None = "added"  # of the claim on an added value; None leaves it the resource's own


class Decision(Struct, frozen=True):
    claim: Claim | None  # what the record holds as long as nothing is written
    write: Reason | None = None
    origin: Origin | None = None  # of the claim that the write makes; with None it makes no claim
    finding: FindingKind | None = None
    strip: bool = False  # the write counts towards `restores`


def decide(key: KeyState, read: Reading) -> Decision:
    is_missing = key.present is None and key.desired is not None
    if key.history and not is_missing:
        return Decision(key.claim)
    decision = _by_ownership(key, read)
    if key.undone and key.present != key.desired and (key.claim or decision.write):
        return Decision(key.claim, finding="contested")
    return decision


def _by_ownership(key: KeyState, read: Reading) -> Decision:
    if key.desired is None:
        return _undesired(key, read)
    if key.default and key.present not in (None, key.desired) and not (otherwise := _undesired(key, read)).write:
        return otherwise
    return _unclaimed(key, read) if key.claim is None else _claimed(key, key.claim, read)


def _unclaimed(key: KeyState, read: Reading) -> Decision:
    if key.present is None:
        return Decision(None, write="missing", origin=key.origin)
    if key.fill:
        return Decision(None)
    differs = key.present != key.desired
    if key.creation_copy:
        theirs = key.present if differs else None
        claim = Claim("taken", (key.present,), theirs=theirs, refresh=differs, seed=not differs)
        return Decision(claim, write="taken" if differs else None, origin="taken")
    if key.inherited or not differs:
        if not read.settled:
            return Decision(None, finding="unsettled")
        return Decision(Claim("adopted", (key.present,)), write="followed" if differs else None, origin="adopted")
    if key.take_over:
        return Decision(None, write="taken", origin="taken")
    # An outdated read may show a value of ours that has since been removed, together with its claim.
    return Decision(None, finding="unsettled" if read.outdated else "conflict")


def _claimed(key: KeyState, claim: Claim, read: Reading) -> Decision:
    is_ours = key.present in claim.values
    if not is_ours and not read.settled:
        return Decision(claim, finding="unsettled")
    if key.present == key.desired:
        settled = Claim(claim.origin, (key.present,), seed=claim.seed and is_ours)
        return Decision(settled if read.conclusive else claim.allowing(key.present))
    if is_ours:
        return _updated(key, claim)
    is_stripped = key.present is None or key.inherited
    if key.take_over:
        return _taken_back(key, claim, is_stripped)
    if is_stripped and key.restorable:
        return Decision(claim, write="restored", origin=claim.origin, strip=True)
    if is_stripped:
        return Decision(claim, finding="contested")
    return Decision(None if read.no_write_in_flight else claim, finding=None if key.fill else "conflict")


def _updated(key: KeyState, claim: Claim) -> Decision:
    """Decide for a resource that has one of the values that we claim, while another is desired."""
    if key.present is None:
        was_never_written = claim.values == (None,)
        return Decision(claim, write="missing", origin="added" if was_never_written else claim.origin)
    return Decision(claim, write="taken" if key.present == claim.theirs else "followed", origin=claim.origin)


def _taken_back(key: KeyState, claim: Claim, is_stripped: bool) -> Decision:
    counts_as_strip = key.take_over != "asked"
    finding: FindingKind | None = "contested" if counts_as_strip and not key.restorable else None
    if is_stripped:
        return Decision(claim, write="restored", origin=claim.origin, finding=finding, strip=counts_as_strip)
    return Decision(claim, write="taken", origin="taken", finding=finding, strip=counts_as_strip)


def _undesired(key: KeyState, read: Reading) -> Decision:
    claim, is_present = key.claim, key.present is not None
    if claim is None:
        return Decision(None, write=key.purge if is_present else None)
    may_follow_again = not claim.pinned  # the claim of a dropped pin is forgotten, so that its resource is not read
    if is_present and claim.origin == "adopted" and may_follow_again and not key.purge:
        return Decision(claim)
    is_ours = key.present in claim.values
    if not is_ours and not read.settled:
        return Decision(claim, finding="unsettled")
    # A take-over that never replaced the value does not remove it.
    we_wrote_it = is_present and is_ours and key.present != claim.theirs
    if we_wrote_it and key.remove and _is_removable(claim):
        return Decision(claim, write="unwanted", origin=claim.origin)
    if is_present and key.purge:
        return Decision(claim, write=key.purge, origin=claim.origin)
    if we_wrote_it and may_follow_again:
        return Decision(claim)
    return Decision(None if read.conclusive else claim)


def _is_removable(claim: Claim) -> bool:
    """A pinned resource belongs to another team, so a key that was there before the pin stays after it."""
    return claim.origin == "added" or (claim.origin == "taken" and not claim.pinned)
