"""Gives one source's tags the policy's spellings and names, without guessing where they disagree."""

from collections.abc import Iterable

from tagfollow.planning.options import PlanOptions
from tagfollow.planning.rules import DesiredTag, DesiredTags


def respelt(desired: Iterable[DesiredTag], options: PlanOptions) -> DesiredTags:
    """Return the tags with the right spelling of each key and value."""
    if not (options.policy.keys or options.policy.values):
        return {options.rules.fold(tag.key): tag for tag in desired}
    return _merged((_with_spelling(tag, options) for tag in desired), options)


def renamed(desired: DesiredTags, options: PlanOptions) -> DesiredTags:
    renames = options.policy.renames
    if not renames:
        return desired
    named = ((options.right_key(renames.get(tag.key.lower(), tag.key)), tag) for tag in desired.values())
    return _merged(named, options)


def matches_two(key: str, rights: tuple[str, ...]) -> str:
    return f"{key} could be a wrong spelling of {rights[0]} or of {rights[1]}. Narrow a pattern in the policy."


def _with_spelling(tag: DesiredTag, options: PlanOptions) -> tuple[str, DesiredTag]:
    rights = options.right_keys(tag.key)
    return options.right_key(tag.key), tag.as_ambiguous(matches_two(tag.key, rights)) if len(rights) > 1 else tag


def _merged(named: Iterable[tuple[str, DesiredTag]], options: PlanOptions) -> DesiredTags:
    """Return each tag under its new name. A tag that has that name already wins, and otherwise they must agree."""
    fold = options.rules.fold
    kept: DesiredTags = {}
    brought: DesiredTags = {}
    for name, old in named:
        tag = _with_right_value(old._replace(key=name), options)
        if fold(old.key) == fold(name):
            kept[fold(name)] = tag
            continue
        tag = tag._replace(source_key=old.source_key or old.key)
        first = brought.setdefault(fold(name), tag)
        if first.value not in (None, tag.value):
            both = f"{first.source_key} and {tag.source_key}"
            why = f"{both} both become {name}, and differ. Make them agree, or remove one."
            brought[fold(name)] = first.as_ambiguous(why)
    return brought | kept


def _with_right_value(tag: DesiredTag, options: PlanOptions) -> DesiredTag:
    if tag.value is None:
        return tag
    rights = options.policy.right_values(tag.key, tag.value)
    if len(rights) > 1:
        return tag.as_ambiguous(matches_two(tag.value, rights))
    return tag._replace(value=rights[0]) if rights else tag
