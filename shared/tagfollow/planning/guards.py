"""Guarded keys: secret, backup, expiry and access keys, which reach a resource only when the policy names them."""

from functools import lru_cache

from tagfollow.ledger.records import Claim, Record
from tagfollow.model import Child
from tagfollow.policy.key_classes import KeyClass, must_not_spread
from tagfollow.policy.patterns import Patterns
from tagfollow.report import Held
from tagfollow.text import toml_string

from . import creation_copies
from .options import PlanOptions
from .rules import DesiredTag, DesiredTags, as_guarded

_RISKS: dict[KeyClass, str] = {
    "secret": "It looks like a credential, which a copy would spread.",
    "backup": "It looks like a backup key, so a change could start or stop backups.",
    "expiry": "It looks like an expiry key, so a change could get a resource deleted, or spared.",
    "access": "It looks like an access key, so a change could grant or revoke access.",
}


def apply_guards(
    desired: DesiredTags, child: Child, stored: Record | None, options: PlanOptions
) -> tuple[DesiredTags, tuple[Held, ...]]:
    """Return the desired tags that apply to this resource, and the guarded keys that are held back from it."""
    guarded = [(folded, tag, tag.guard) for folded, tag in desired.items() if tag.guard]
    if not guarded:
        return desired, ()
    record, tags = stored or Record(child.identity), child.by_key(options.rules)
    allowed, held = dict(desired), []
    for folded, tag, guard in guarded:
        _, present = tags.get(folded, (tag.key, None))
        claim = record.claims.get(folded)
        is_cloud_copy = present is not None and present == tag.value and _was_made_by_cloud(claim, child, record)
        is_harmful = guard == "secret" or must_not_spread(tag.source_key or tag.key, tag.value)
        if is_cloud_copy or (not is_harmful and _is_our_copy(claim, present, tag)):
            continue
        if present is None or is_harmful:
            del allowed[folded]  # a copy of ours is then withdrawn, like any other that is not desired
        else:
            allowed[folded] = tag._replace(rule=as_guarded)
        if present is None or (is_harmful and present != tag.value):
            held.append(held_back(tag.key, guard, options))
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
    return claim.seed if claim else creation_copies.is_first_seen(child, record)


def _is_our_copy(claim: Claim | None, present: str | None, tag: DesiredTag) -> bool:
    if claim is None:
        return False
    if present is None:
        return None not in claim.values  # our copy stood there, and something stripped it
    return present != claim.theirs and (present in claim.values or present == tag.value)
