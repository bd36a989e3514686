"""Index the resources of a file: their providers, accounts and VMs, and the tag maps that Terraform owns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tagfollow.cloud.kinds import DETACHED
from tagfollow.documents import dig
from tagfollow.model import Container, Containers, Parent, Role
from tagfollow.policy.model import Policy

from .attachments import BY_ROLE, DISKS, Attached, Attachment, Resolver, attachments, block_device
from .resources import INSTANCE, ROOT, SINGLE_TAG, SPOT_REQUEST, TAGS, UNKNOWN, VOLUMES, Resource, all_tags, tag_map
from .show import Block, Show

_ACCOUNT = re.compile(r"arn:[^:]*:[^:]*:[^:]*:(\d{12}):|/subscriptions/([^/]+)")


class Provider(NamedTuple):
    """The `default_tags` and `ignore_tags` of one configuration of the AWS provider."""

    name: str
    defaults: dict[str, str]
    keys: list[str]
    key_prefixes: list[str]

    def ignores(self, key: str) -> bool:
        return key in self.keys or key.startswith(tuple(self.key_prefixes))


def _providers(show: Show) -> dict[Resource, Provider]:
    """Return each resource's provider.

    Settings that come from locals or the environment are not in the file, so they are inferred from `tags_all`.
    """
    users = defaultdict(list)
    for resource in show.resources:
        # A state does not say which alias a resource uses, so there each resource gets its own provider.
        users[show.configuration.block(resource).provider_config_key or resource.address].append(resource)
    found = {}
    for name, resources in users.items():
        block = show.configuration.provider_config.get(name) or Block()
        defaults = tag_map(_setting(show, block, "default_tags", "tags"))
        ignored = (_setting(show, block, "ignore_tags", setting) for setting in ("keys", "key_prefixes"))
        keys, prefixes = ([each for each in values if isinstance(each, str)] for values in ignored)
        provider = Provider(name, defaults, keys, prefixes)
        for resource in resources:
            if resource.managed and dig(resource.values, "tags_all") and not resource.is_unknown("tags_all"):
                own, merged = resource.tags("tags"), resource.tags("tags_all")
                defaults |= {key: value for key, value in merged.items() if key not in own}
                keys += [key for key in own if own[key] and key not in merged and not provider.ignores(key)]
            found[resource] = provider
    return found


def _setting(show: Show, block: Block, *path: str) -> list[Any]:
    """Return a provider setting that is a constant or one non-sensitive variable. Several probably form a formula."""
    match [name.split(".") for name in block.references(*path)]:
        case [["var", name]] if not any(dig(show.configuration.root_module.variables, name, "sensitive")):
            return dig(show.variables, name, "value")
    return block.constant(*path)


class Places:
    """Finds the account, subscription and resource group of a resource, as far as the file shows them."""

    def __init__(self, providers: Mapping[Resource, Provider]) -> None:
        self._providers = providers
        self._accounts: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
        self._containers: defaultdict[tuple[Container, str], list[Resource]] = defaultdict(list)
        # Managed resources come before data sources, because they show the tags after the plan is applied.
        for resource in sorted(providers, key=lambda each: not each.managed):
            if resource.managed and (account := _own_account(resource)):
                self._accounts[resource.plan, providers[resource].name].add(account)
            if resource.type == "azurerm_resource_group":
                self._containers["resource_group", resource.text("name").lower()].append(resource)
            elif resource.type == "azurerm_subscription":
                self._containers["subscription", resource.text("subscription_id").lower()].append(resource)

    def account(self, resource: Resource) -> str:
        """Return the resource's account, or an empty string if it is unknown.

        A resource without an id yet is assumed to be in the account that its provider's other resources share.
        """
        others = self._accounts[resource.plan, self._providers[resource].name]
        return _own_account(resource) or (next(iter(others)) if len(others) == 1 else "")

    def containers(self, resource: Resource, policy: Policy, *, earlier: bool) -> Containers:
        """Return the tags of the containers that the policy inherits from. One that is not in the file has none."""
        found = {}
        for kind, container in self._inherited(resource, policy).items():
            if container and earlier and container.before is not None:
                found[kind] = tag_map(container.before, "tags")
            else:
                found[kind] = container.tags("tags") if container else {}
        return found

    def hides_a_container(self, resource: Resource, policy: Policy) -> bool:
        return None in self._inherited(resource, policy).values()

    def _inherited(self, resource: Resource, policy: Policy) -> dict[Container, Resource | None]:
        is_on_azure = resource.type.startswith("azurerm_")
        return {kind: self._container(resource, kind) for kind in policy.inherited} if is_on_azure else {}

    def _container(self, resource: Resource, kind: Container) -> Resource | None:
        account = self.account(resource)
        name = account if kind == "subscription" else resource.text("resource_group_name").lower()
        for container in self._containers.get((kind, name), ()) if name else ():
            # Two subscriptions can each have a group of the same name.
            matches = kind == "subscription" or (
                self.account(container) == account if account else container.plan == resource.plan
            )
            if matches:
                return None if container.is_unknown("tags") else container
        return None


def _own_account(resource: Resource) -> str:
    """Return the account in the resource's ARN or id, or else its `owner_id`: a snapshot's or AMI's ARN has none."""
    match = _ACCOUNT.match(resource.text("arn") or resource.text("id").lower())
    return match[1] or match[2] if match else resource.text("owner_id")


class Survey(NamedTuple):
    """How the resources of a file relate. An id can lead from one of the file's plans into another."""

    resolver: Resolver
    providers: dict[Resource, Provider]
    places: Places
    attached: Attached  # the managed resources that the file shows to belong to a VM
    single_tags: dict[Resource, list[Resource]]  # each resource's `aws_ec2_tag`s
    secrets: set[str]  # sensitive tag values, which no remedy may print


def survey(shows: Sequence[Show]) -> Survey:
    resources, resolver = [resource for show in shows for resource in show.resources], Resolver(shows)
    attached = attachments(resources, resolver)
    provider_of = {resource: provider for show in shows for resource, provider in _providers(show).items()}
    return Survey(
        resolver,
        provider_of,
        Places(provider_of),
        {child: links for child, links in attached.items() if child.managed},
        _single_tags(resources, resolver),
        {secret for resource in resources for secret in _secrets(resource)},
    )


def _single_tags(resources: Sequence[Resource], resolver: Resolver) -> dict[Resource, list[Resource]]:
    types = {resource.type for resource in resources}
    found = defaultdict(list)
    for tag in (resource for resource in resources if resource.managed and resource.type == SINGLE_TAG):
        # A reference to a VM's block device or interface, or to a spot request's own id, does not tag the VM.
        references = resolver.references(tag, "resource_id") if tag.is_unknown("resource_id") else []
        is_not_the_vm = any(
            "block_device" in name or "network_interface_id" in name or _is_requests_id(name) for name in references
        )
        for target in () if is_not_the_vm else resolver.targets(tag, ("resource_id",), types):
            found[target].append(tag)
    return found


def _is_requests_id(reference: str) -> bool:
    return reference.startswith("aws_spot_instance_request.") and reference.endswith(".id")


def _secrets(resource: Resource) -> set[str]:
    if resource.type == SINGLE_TAG:
        return {resource.text("value")} - {""} if resource.is_sensitive("value") else set()
    paths = (TAGS, VOLUMES, ROOT, ("ebs_block_device", "tags"))
    return {secret for path in paths for secret in resource.secrets(*path)}


def as_parent(vm: Resource, survey: Survey, policy: Policy, *, earlier: bool) -> Parent:
    """Return a VM in the planner's form, as it will be after the plan or, with `earlier`, as it was before."""
    if vm.type == SPOT_REQUEST:
        tags = {}
    elif earlier and vm.before is not None:
        tags = all_tags(vm.before)
    else:
        tags = (survey.providers[vm].defaults if vm.is_unknown("tags_all") else vm.tags("tags_all")) | vm.tags("tags")
    for tag in survey.single_tags.get(vm, ()):
        if earlier and tag.before is not None:
            tags[str(tag.before.get("key"))] = str(tag.before.get("value"))
        elif not (earlier and vm.before is not None):
            tags[tag.text("key")] = UNKNOWN if tag.is_unknown("value") else tag.text("value")
    name = vm.id if vm.type.startswith("aws_") else vm.text("name")
    group, containers = vm.text("resource_group_name") or None, survey.places.containers(vm, policy, earlier=earlier)
    return Parent(vm.id or vm.address, name or UNKNOWN, tags, group, containers=containers)


class Owner(NamedTuple):
    """An attribute through which Terraform owns a whole tag map, and so removes every key that it does not set."""

    resource: Resource
    path: tuple[str, ...]
    children: list[list[Attachment]]  # one list for each resource; `volume_tags` owns the tags of several
    volumes: tuple[Resource, ...] = ()  # those of them that are declared separately

    @property
    def attribute(self) -> str:
        return "[0].".join(self.path)

    @property
    def links(self) -> list[Attachment]:
        return [link for child in self.children for link in child]

    @property
    def before(self) -> dict[str, str]:
        return tag_map(self.resource.before, *self.path)

    @property
    def after(self) -> dict[str, str]:
        return self.resource.tags(*self.path)

    def role_without_a_vm(self, policy: Policy) -> Role | None:
        """Return the role in which the policy gives it defaults and inherited keys, if it belongs to no VM."""
        if self.children or policy.parents.has_filters:
            return None
        types = {DETACHED: DISKS, "image": BY_ROLE["image"]}
        return next((role for role in policy.roles if self.resource.type in types.get(role, ())), None)


def owners(show: Show, attached: Attached) -> Iterator[Owner]:
    """Yield every owner. An instance without `volume_tags` may own its root volume's tags; see `declares_root`."""
    volumes = defaultdict(list)
    for volume, links in attached.items():
        for link in links:
            if link.role == "data":
                volumes[link.vm].append(volume)
    for resource in show.managed:
        if resource.type in (INSTANCE, SPOT_REQUEST):
            yield from _of_volumes(resource, volumes[resource], attached)
        if "tags" in resource.values or resource.is_unknown(*TAGS) or resource in attached:
            yield Owner(resource, TAGS, [attached[resource]] if resource in attached else [])


def _of_volumes(vm: Resource, volumes: list[Resource], attached: Attached) -> Iterator[Owner]:
    """Yield the attribute through which an instance owns its volumes' tags.

    A spot request never reads or writes `volume_tags`, but if that is set it does not read its root volume's tags.
    """
    root = [block_device(vm, "os", vm.values.get("root_block_device"))]
    if not (vm.tags(*VOLUMES) or vm.is_unknown(*VOLUMES)):
        yield Owner(vm, ROOT, [root])
    elif vm.type == INSTANCE:
        inline = [[block_device(vm, "data", entry)] for entry in dig(vm.values, "ebs_block_device")]
        yield Owner(vm, VOLUMES, [root, *inline, *(attached[volume] for volume in volumes)], tuple(volumes))


def declares_root(show: Show, owner: Owner, has_own_tags: bool) -> bool | None:
    """Return whether the instance has a `root_block_device` block, or None if the file cannot tell.

    The provider fills that attribute in for every instance, and a plan's configuration leaves out a dynamic block.
    """
    resource, name = owner.resource, ROOT[0]
    if not show.is_plan:
        untagged = any(isinstance(each, dict) and each.get("tags", {}) is None for each in dig(resource.values, name))
        return untagged or has_own_tags or None
    if resource.before is None:
        return bool(dig(resource.values, name))
    block, call = show.configuration.block(resource), show.configuration.call(resource.module)
    passed = call.references(name) or any(call.constant(name))
    return name in block.expressions or owner.before != owner.after or bool(passed) or None
