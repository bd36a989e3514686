"""Choose the narrowest line of Terraform that resolves a conflict, and say where it goes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tagfollow.documents import dig
from tagfollow.text import hcl_string

from .conflicts import Conflict
from .resources import ROOT, TAGS, UNKNOWN, VOLUMES, ModulePath, Resource, module_address, tag_map
from .show import Block, Show, longest
from .strips import Writes
from .survey import Owner, Survey, declares_root, owners

_SWITCH = "enable_volume_tags"  # the input's name in terraform-aws-modules/ec2-instance
_UNNAMED = "A state does not name a module's inputs."
_WITHHELD = "<its value>"  # This is not valid HCL, so it cannot be pasted unnoticed.

_ProviderUse = tuple[str, str]  # a provider's name, and the address of one module call or empty for all of them


class Remedy(NamedTuple):
    block: str  # the address of the resource, module call or provider that takes the line
    advice: str
    line: str


class _Input(NamedTuple):
    module: ModulePath
    name: str
    is_map: bool  # false for a structure that has a `tags` attribute somewhere inside


def remedies(show: Show, survey: Survey, conflicts: Sequence[Conflict]) -> list[Remedy]:
    """Return one remedy for each conflict, preferring the provider's `ignore_tags` where that is safe."""
    chosen = _through_ignore_tags(show, survey, conflicts)
    others = {at: conflict for at, conflict in enumerate(conflicts) if at not in chosen}
    chosen |= zip(others, _through_blocks(show, list(others.values()), survey.secrets), strict=True)
    return [chosen[at] for at in range(len(conflicts))]


def _through_blocks(show: Show, conflicts: Sequence[Conflict], secrets: Collection[str]) -> Iterator[Remedy]:
    """Yield a remedy in a resource or module block for each conflict.

    Conflicts share a line where they must: a `lifecycle` applies to all instances of a block, and a module's input to
    everything that it tags.
    """
    inputs = [_input(show, conflict.owner) if conflict.owner.resource.module else None for conflict in conflicts]
    ignored: defaultdict[str, set[str]] = defaultdict(set)
    passed: defaultdict[_Input | None, Writes] = defaultdict(dict)
    for conflict, input in zip(conflicts, inputs, strict=True):
        owner = conflict.owner
        for key, values in conflict.writes.items():
            ignored[owner.resource.source].add(f"{owner.attribute}[{hcl_string(key)}]")
            passed[input].setdefault(key, set()).update(values)
    for conflict, input in zip(conflicts, inputs, strict=True):
        resource = conflict.owner.resource
        writes = passed[input] if input and input.is_map and show.is_plan else conflict.writes
        yield (
            (_passing(show, conflict, input, writes, secrets) if input else None)
            or (without_volume_tags(show, resource) if conflict.owner.path == VOLUMES else None)
            or ignore_changes(resource, sorted(ignored[resource.source]))
        )


def ignore_changes(resource: Resource, attributes: Iterable[str]) -> Remedy:
    advice = f"Add this to {resource.source}, or to the ignore_changes that it has"
    if resource.module:
        advice = f"The file shows no input that fixes this. In the module's source, add this to {resource.block}"
    return Remedy(resource.source, advice, f"lifecycle {{ ignore_changes = [{', '.join(attributes)}] }}")


def without_volume_tags(show: Show, vm: Resource) -> Remedy | None:
    if not vm.module:
        return None
    block, off = module_address(vm.module), f"{_SWITCH} = false"
    if not show.is_plan:
        return Remedy(block, f"{_UNNAMED} Turn volume_tags off in {block}, commonly with", off)
    names = show.configuration.block(vm).references(*VOLUMES)
    if f"var.{_SWITCH}" in names:
        return Remedy(block, f"Set this in {block}", off)
    for name in (name.removeprefix("var.") for name in names):
        if show.configuration.call(vm.module).constant(name) == [vm.tags(*VOLUMES)]:
            return Remedy(block, f"Set this in {block}", f"{name} = {{}}")
    return None


def _passing(show: Show, conflict: Conflict, found: _Input, writes: Writes, secrets: Collection[str]) -> Remedy | None:
    """Return the remedy of passing the tags to a module, because Terraform does not remove what it sets itself.

    Return None if a key must be removed or needs two values, which an input cannot express.
    """
    tags = {key: value for key, (value, *others) in writes.items() if value is not None and not others}
    if len(tags) < len(writes):
        return None
    block, call = module_address(found.module), show.configuration.call(found.module)
    name, advice = found.name, f"Pass this to {block}"
    passed = tag_map(call.constant(name))
    shows_what_is_passed = bool(passed) and passed.keys() <= conflict.owner.after.keys()
    if not show.is_plan:
        advice = f"{_UNNAMED} Add these to the one of {block} that sets this attribute"
    elif not found.is_map:
        name, advice = "tags", f"Add these to the resource's tags in the input {name} of {block}"
    elif name in call.expressions and not shows_what_is_passed:
        advice = f"Merge this into what {block} is given now"
    else:
        tags = passed | tags
    if any(instance.key for instance in found.module):
        advice += " (that instance only)"
    if conflict.kind == "strip":
        advice += ", best through the expression that tags the VM, so that later changes reach both"
    else:
        advice += ", which takes no lifecycle. All that this input tags gets the value, and it must not change later"
    return Remedy(block, advice, f"{name} = {{ {', '.join(hcl_entries(tags, secrets))} }}")


def _input(show: Show, owner: Owner) -> _Input | None:
    """Return the outermost module input that reaches the owner's tags without also tagging the VM."""
    configuration, module, head = show.configuration, owner.resource.module, owner.path[0]
    if not show.is_plan:
        return _Input(module, owner.path[-1], True)
    vms = [link.vm for link in owner.links if link.vm.module == module]
    shared = {name for vm in vms for name in configuration.block(vm).references(*TAGS)}
    found = _feeding(configuration.block(owner.resource), owner.path, module, shared)
    has_input_of_that_name = head in configuration.call(module).module.variables
    would_tag_the_vm = bool(vms) and owner.path == TAGS
    if not found and has_input_of_that_name and not would_tag_the_vm:
        found = _Input(module, head, len(owner.path) == 1)  # it gets there through a local or a dynamic block
    while found and len(found.module) > 1:
        call = configuration.call(found.module)
        shared = {name for inner in shared for name in call.references(inner.removeprefix("var."))}
        if not (outer := _feeding(call, (found.name,), found.module[:-1], shared)):
            break
        found = outer._replace(is_map=outer.is_map and found.is_map)
    return found


def _feeding(block: Block, path: tuple[str, ...], module: ModulePath, shared: set[str]) -> _Input | None:
    names = block.references(*path)
    nested = any(name.startswith("each.value") and "tags" in name for name in names)
    for reference in longest(names):
        kind, name, *inner = reference.replace("[", ".").split(".") if "." in reference else ("", "")
        is_own_input = kind == "var" and reference not in shared and name != _SWITCH
        carries_tags = "tags" in reference or nested
        if is_own_input and carries_tags:
            return _Input(module, name, "tags" in name and not inner)
    return None


def _keys_in_use(show: Show, survey: Survey, conflicts: Iterable[Conflict]) -> dict[_ProviderUse, set[str]]:
    """Return the keys that the configuration sets or reads through each provider use. `UNKNOWN` stands for any key."""
    keys: defaultdict[_ProviderUse, set[str]] = defaultdict(set)
    maps: list[tuple[Resource, tuple[str, ...]]] = [(each, path) for each in show.resources for path in (TAGS, VOLUMES)]
    roots = (owner for owner in owners(show, survey.attached) if owner.path == ROOT)
    maps += [(owner.resource, ROOT) for owner in roots if declares_root(show, owner, has_own_tags=False)]
    for resource, path in maps:
        unknown = [UNKNOWN] if resource.managed and resource.is_unknown(*path) else []
        for use in _provider_uses(resource, survey):
            keys[use].update(survey.providers[resource].defaults, resource.tags(*path), _launch_keys(resource), unknown)
    for strip in (conflict for conflict in conflicts if conflict.kind == "strip"):
        for use in _provider_uses(strip.owner.resource, survey):
            keys[use].update(strip.writes)  # Its remedy may be to set these keys.
    return keys


def _through_ignore_tags(show: Show, survey: Survey, conflicts: Sequence[Conflict]) -> dict[int, Remedy]:
    """Return, by position, a remedy for each conflict with another tool that `ignore_tags` can safely resolve.

    The AWS provider drops every planned change to an ignored key, so the configuration must not use the key. One line
    lists all of a provider's keys.
    """
    outside = {at: conflict for at, conflict in enumerate(conflicts) if conflict.kind == "outside"}
    hideable = {at: conflict for at, conflict in outside.items() if conflict.owner.resource.type.startswith("aws_")}
    if not (hideable and show.complete):
        return {}
    in_use = _keys_in_use(show, survey, conflicts)
    chosen: dict[int, _ProviderUse] = {}
    hidden: defaultdict[_ProviderUse, set[str]] = defaultdict(set)
    for at, conflict in hideable.items():
        uses = _provider_uses(conflict.owner.resource, survey)
        if safe := [use for use in uses if in_use[use].isdisjoint({UNKNOWN, *conflict.writes})]:
            chosen[at] = safe[0]
            hidden[safe[0]].update(conflict.writes)
    for (provider, module), keys in list(hidden.items()):
        if module:  # The module's copy of the provider must also hide the keys that the original hides.
            keys.update(hidden[provider, ""])
    return {at: _ignore_tags_remedy(use, hidden[use]) for at, use in chosen.items()}


def _provider_uses(resource: Resource, survey: Survey) -> list[_ProviderUse]:
    """Return where `ignore_tags` could go, widest first. A module with its own provider cannot be given another."""
    name = survey.providers[resource].name
    name = "aws" if name == resource.address else name
    can_be_given_another = bool(resource.module) and not name.startswith("module.")
    return [(name, ""), (name, f"module.{resource.module[0].name}")] if can_be_given_another else [(name, "")]


def _launch_keys(resource: Resource) -> Iterable[str]:
    """Yield the keys that a launch template or an Auto Scaling group gives to the resources that it creates."""
    yield from (key for entry in dig(resource.values, "tag_specifications") for key in tag_map(entry, *TAGS))
    yield from map(str, dig(resource.values, "tag", "key"))


def _ignore_tags_remedy(use: _ProviderUse, keys: Collection[str]) -> Remedy:
    provider, module = use
    line = f"ignore_tags {{ keys = {hcl_list(sorted(keys))} }}"
    if module:
        advice = (
            f"A module call takes no lifecycle, and others use these keys. Add this to a copy of provider.{provider}"
            f" with an alias, and give {module} that copy through its `providers`"
        )
        return Remedy(module, advice, line)
    advice = f"Nothing in the plan sets these keys. Add this to provider.{provider}, or to the ignore_tags that it has"
    return Remedy(f"provider.{provider}", advice, line)


def hcl_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(hcl_string, texts))}]"


def hcl_entries(tags: Mapping[str, str], secrets: Collection[str]) -> list[str]:
    def shown(value: str) -> str:
        return _WITHHELD if any(hidden in value for hidden in (UNKNOWN, *secrets)) else hcl_string(value)

    return [f"{hcl_string(key)} = {shown(value)}" for key, value in sorted(tags.items())]
