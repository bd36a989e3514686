"""Guarded keys: secret, backup, expiry and access keys, which reach a child only when the policy names them."""

from functools import lru_cache

from tagfollow.ledger.records import Claim, Record
from tagfollow.model import Child
from tagfollow.policy.key_classes import KeyClass, must_not_spread
from tagfollow.policy.patterns import Patterns
from tagfollow.report import Held
from tagfollow.text import toml_string

from . import seeds
from .options import PlanOptions
from .treatments import as_guarded
from .wants import Want, Wanted

_RISKS: dict[KeyClass, str] = {
    "secret": "It looks like a credential, which a copy would spread.",
    "backup": "It looks like a backup key, so a change could start or stop backups.",
    "expiry": "It looks like an expiry key, so a change could get a resource deleted, or spared.",
    "access": "It looks like an access key, so a change could grant or revoke access.",
}


def sift(wants: Wanted, child: Child, stored: Record | None, options: PlanOptions) -> tuple[Wanted, tuple[Held, ...]]:
    """Return the wants that apply to this child, and the guarded keys that are held back from it."""
    guarded = [(folded, want, want.guard) for folded, want in wants.items() if want.guard]
    if not guarded:
        return wants, ()
    record, tags = stored or Record(child.identity), child.held(options.rules)
    allowed, held = dict(wants), []
    for folded, want, guard in guarded:
        _, has = tags.get(folded, (want.key, None))
        claim = record.claims.get(folded)
        is_cloud_copy = has is not None and has == want.value and _was_made_by_cloud(claim, child, record)
        is_harmful = guard == "secret" or must_not_spread(want.given or want.key, want.value)
        if is_cloud_copy or (not is_harmful and _is_our_copy(claim, has, want)):
            continue
        if has is None or is_harmful:
            del allowed[folded]  # a copy of ours is then withdrawn, like any other that is not wanted
        else:
            allowed[folded] = want._replace(treatment=as_guarded)
        if has is None or (is_harmful and has != want.value):
            held.append(held_back(want.key, guard, options))
    return allowed, tuple(held)


def held_back(key: str, guard: KeyClass, options: PlanOptions) -> Held:
    return Held(key, guard, f"{_RISKS[guard]} {how_to_name(key, options.policy.include)}")


@lru_cache(1024)
def how_to_name(key: str, include: Patterns) -> str:
    """The advice repeats the whole setting, since an `include` of this key alone would withdraw every other copy."""
    if "*" in key:
        return "No pattern can name a key that contains *, so edit that tag by hand."
    return f"To allow it, set `include = [{', '.join(map(toml_string, (*include.patterns, key)))}]` in the policy."


def _was_made_by_cloud(claim: Claim | None, child: Child, record: Record) -> bool:
    return claim.seed if claim else seeds.is_first_meeting(child, record)


def _is_our_copy(claim: Claim | None, has: str | None, want: Want) -> bool:
    if claim is None:
        return False
    if has is None:
        return None not in claim.values  # our copy stood there, and something stripped it
    return has != claim.theirs and (has in claim.values or has == want.value)
