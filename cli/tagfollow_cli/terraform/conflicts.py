"""Find the tag maps from which Terraform removes what tagfollow, or another tool, writes."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from tagfollow.policy.model import Policy
from tagfollow.policy.patterns import Patterns

from . import notes
from .notes import Unchecked
from .resources import ROOT, SPOT_REQUEST, TAGS, VOLUMES, Resource, all_tags, tag_map
from .show import Show
from .strips import Writes, may_match_unseen, strips
from .survey import Owner, Survey, declares_root, owners


class Conflict(NamedTuple):
    kind: Literal["strip", "outside"]
    owner: Owner
    writes: Writes  # what tagfollow or the other tool writes
    certain: bool


def conflicts(
    show: Show, survey: Survey, policy: Policy, outside: Patterns | None, unchecked: Unchecked
) -> Iterator[Conflict]:
    """Yield the conflicts with tagfollow and, if `outside` is given, with other tools. Add notes to `unchecked`."""
    for owner in owners(show, survey.attached):
        strip = _with_tagfollow(show, owner, survey, policy, unchecked)
        if strip:
            yield strip
        if outside is not None and (conflict := _with_others(owner, survey, outside, strip, unchecked)):
            yield conflict


def _with_tagfollow(show: Show, owner: Owner, survey: Survey, policy: Policy, unchecked: Unchecked) -> Conflict | None:
    found, address = strips(owner, policy, survey), owner.resource.address
    owns_its_map = owner.path != ROOT or declares_root(show, owner, found.has_own_tags)
    if owns_its_map is None and found.writes:
        unchecked[notes.ROOT_IN_PLAN if show.is_plan else notes.ROOT_IN_STATE].append(address)
    if not owns_its_map:
        return None
    links = [link for link in owner.links if link.role in policy.follow]
    for note in _unseen_sources(owner, [link.vm for link in links], survey, policy):
        unchecked[note].append(address)
    has_unknown_tags = owner.resource.is_unknown(*owner.path) or any(
        _has_unknown_tags(link.vm, survey) or (link.disk and link.disk.has_unknown_tags) for link in links
    )
    if has_unknown_tags and (links or found.writes):
        unchecked[notes.UNKNOWN].append(address)
        return None
    return Conflict("strip", owner, found.writes, found.certain) if found.writes else None


def _has_unknown_tags(vm: Resource, survey: Survey) -> bool:
    has_unknown_key = any(tag.is_unknown("key") for tag in survey.single_tags.get(vm, ()))
    return has_unknown_key or (vm.type != SPOT_REQUEST and vm.is_unknown(*TAGS))


def _unseen_sources(owner: Owner, followed: list[Resource], survey: Survey, policy: Policy) -> Iterator[str]:
    """Yield a note for each source of the owner's tags that the file does not show."""
    if any(vm.type == SPOT_REQUEST for vm in followed):
        yield notes.SPOT
    if any(not vm.managed and "tags" not in vm.values and not vm.is_unknown(*TAGS) for vm in followed):
        yield notes.HIDDEN  # The data source `azurerm_virtual_machine` has no `tags` attribute.
    inheriting = [owner.resource] if owner.role_without_a_vm(policy) else followed
    if any(survey.places.hides_a_container(each, policy) for each in inheriting):
        yield notes.INHERITED
    if inheriting and policy.names_accounts and not survey.places.account(owner.resource):
        yield notes.ACCOUNT
    if may_match_unseen(owner, policy, survey):
        yield notes.FILTERED


def _with_others(
    owner: Owner, survey: Survey, known: Patterns, strip: Conflict | None, unchecked: Unchecked
) -> Conflict | None:
    """Return the conflict over keys that the plan removes and that neither Terraform nor tagfollow wrote.

    A key that is in the cloud but was not in the state was added after the last apply. One that was in the state has
    probably been removed from the configuration, unless it is `known` to belong to another tool.
    """
    resource, fold = owner.resource, owner.resource.rules.fold
    if not owner.before:
        return None
    if resource.is_unknown(*owner.path):
        unchecked[notes.UNKNOWN].append(resource.address)
        return None
    kept = set(map(fold, survey.providers[resource].defaults | owner.after))
    in_state = set(map(fold, _keys(resource.recorded, owner.path)))
    removed = {key for key in owner.before if fold(key) not in kept and not (strip and key in strip.writes)}
    elsewhere = removed & _declared_elsewhere(owner, survey)
    recorded = {key for key in removed - elsewhere if fold(key) in in_state and not known.match(key)}
    for note, keys in ((notes.RECORDED, recorded), (notes.ELSEWHERE, elsewhere)):
        if keys:
            unchecked[note].append(f"{resource.address} ({', '.join(sorted(keys))})")
    writes: Writes = {key: {owner.before[key]} for key in sorted(removed - elsewhere - recorded)}
    return Conflict("outside", owner, writes, True) if writes else None


def _keys(values: dict[str, Any] | None, path: tuple[str, ...]) -> set[str]:
    """Return the keys at `path` and the default tags, since a dropped default is read back as a resource's own."""
    defaults = tag_map(values, "tags_all").keys() - tag_map(values, *TAGS).keys()
    return defaults | (all_tags(values, ROOT[0]) if path == ROOT else tag_map(values, *path)).keys()


def _declared_elsewhere(owner: Owner, survey: Survey) -> set[str]:
    """Return the keys that another Terraform resource sets in the owner's tag map."""
    if owner.path == VOLUMES:
        return {key for volume in owner.volumes for key in volume.tags(*TAGS)}
    if owner.path == ROOT:
        tags = survey.resolver.tags_on(owner.resource.text(ROOT[0], "volume_id"))
        return {tag.text("key") for tag in tags}
    vms = [link.vm for link in owner.links if link.role == "data"]
    single = {tag.text("key") for tag in survey.single_tags.get(owner.resource, ())}
    return single | {key for vm in vms for key in vm.tags(*VOLUMES)}
