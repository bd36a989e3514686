"""Work out which VMs each separately declared disk, interface, address, snapshot or image belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tagfollow.documents import dig
from tagfollow.model import Role, Tags

from .resources import INDEX, INSTANCE, SINGLE_TAG, SPOT_REQUEST, UNKNOWN, ModulePath, Resource, all_tags, tag_map
from .show import Show, longest, references

AZURE_VMS = ("azurerm_linux_virtual_machine", "azurerm_windows_virtual_machine", "azurerm_virtual_machine")
VMS = (INSTANCE, SPOT_REQUEST, *AZURE_VMS)

DISKS = ("aws_ebs_volume", "aws_ebs_volume_copy", "azurerm_managed_disk")
NICS = ("aws_network_interface", "azurerm_network_interface")
BY_ROLE: dict[Role, tuple[str, ...]] = {
    "os": DISKS,
    "data": DISKS,
    "nic": NICS,
    "ip": ("aws_eip", "azurerm_public_ip"),
    "snapshot": ("aws_ebs_snapshot", "aws_ebs_snapshot_copy", "aws_ebs_snapshot_import", "azurerm_snapshot"),
    "image": ("aws_ami_from_instance", "aws_ami", "aws_ami_copy", "azurerm_image"),
    "restore_point": ("azurerm_virtual_machine_restore_point_collection", "azurerm_restore_point_collection"),
}

_REFERENCE = re.compile(rf"((?:data\.)?[\w-]+)\.([\w-]+)({INDEX})?(?:\.([\w-]+))?")
_Namespace = tuple[int, ModulePath]  # a module instance in one of the file's plans


class Resolver:
    """Finds the resource that an attribute points to: by id or, while that is unknown, through the configuration."""

    def __init__(self, shows: Sequence[Show]) -> None:
        self._configurations = {show.number: show.configuration for show in shows}
        self._by_id: defaultdict[str, list[Resource]] = defaultdict(list)
        self._by_block: defaultdict[tuple[_Namespace, str], list[Resource]] = defaultdict(list)
        self._modules: defaultdict[tuple[_Namespace, str], set[ModulePath]] = defaultdict(set)
        self._instances: Counter[tuple[int, str]] = Counter()
        self._tags_on: defaultdict[str, list[Resource]] = defaultdict(list)
        for resource in (resource for show in shows for resource in show.resources):
            plan, module = resource.plan, resource.module
            self._by_id[resource.id].append(resource)
            self._by_block[(plan, module), resource.block].append(resource)
            self._instances[plan, resource.source] += 1
            if resource.type == SINGLE_TAG:
                self._tags_on[resource.text("resource_id")].append(resource)
            for depth, instance in enumerate(module):
                self._modules[(plan, module[:depth]), instance.name].add(module[: depth + 1])

    def tags_on(self, id: str) -> list[Resource]:
        """Return the `aws_ec2_tag` resources that target an id, which need not belong to a resource in the file."""
        return self._tags_on.get(id, []) if id else []

    def references(self, resource: Resource, *path: str) -> list[str]:
        return self._configurations[resource.plan].block(resource).references(*path)

    def targets(
        self, resource: Resource, path: tuple[str, ...], types: Collection[str], *, is_list: bool = False
    ) -> list[Resource]:
        """Return the resources of these types that the attribute at `path` points to.

        If several have the same id, prefer a managed resource to a data source, and then one in the same plan.
        """
        found = []
        for id in (id.lower() for id in dig(resource.values, *path) if id and isinstance(id, str)):
            alike = (each for each in self._by_id.get(id, ()) if each.type in types)
            found += sorted(alike, key=lambda each: (not each.managed, each.plan != resource.plan))[:1]
        return found + self._referred(resource, path, types, is_list) if resource.is_unknown(*path) else found

    def _referred(
        self, resource: Resource, path: tuple[str, ...], types: Collection[str], is_list: bool
    ) -> list[Resource]:
        """Return the resources that the attribute's expression refers to.

        A reference omits a computed index, so assume that it means the instance with the same index as `resource`. A
        list attribute of a resource with only one instance is assumed to mean all of the instances.
        """
        blocks = defaultdict(list)
        referred = self._follow((resource.plan, resource.module), self.references(resource, *path), set())
        for target in dict.fromkeys(referred):
            if target.type in types:
                blocks[target.source].append(target)
        takes_all = is_list and self._instances[resource.plan, resource.source] == 1
        found: list[Resource] = []
        for instances in blocks.values():
            alike = [target for target in instances if len(instances) == 1 or _indexes(target) == _indexes(resource)]
            if takes_all:
                found += instances
            elif len(alike) == 1:
                found += alike
        return found

    def _follow(self, namespace: _Namespace, names: list[str], seen: set[tuple[_Namespace, str]]) -> Iterator[Resource]:
        plan, module = namespace
        configuration = self._configurations[plan]
        for reference in longest(names):
            if (namespace, reference) in seen or not (match := _REFERENCE.match(reference)):
                continue
            seen.add((namespace, reference))
            kind, name, index, attribute = match.groups("")
            if kind == "var" and module:
                yield from self._follow((plan, module[:-1]), configuration.call(module).references(name), seen)
            elif kind == "module":
                for inner in sorted(self._modules[namespace, name]):
                    outputs = configuration.call(inner).module.outputs
                    for output in ([attribute] if attribute else outputs) if index in ("", inner[-1].key) else ():
                        yield from self._follow((plan, inner), references(outputs, output, "expression"), seen)
            else:
                yield from (
                    each for each in self._by_block[namespace, f"{kind}.{name}"] if each.address.endswith(index)
                )


def _indexes(resource: Resource) -> list[str]:
    return re.findall(INDEX, resource.address)


class SourceDisk(NamedTuple):
    """The disk that a snapshot was taken of."""

    id: str
    role: Role
    before: Tags
    after: Tags
    has_unknown_tags: bool = False


class Attachment(NamedTuple):
    id: str  # the attached resource's id in lower case; empty until it exists
    vm: Resource
    role: Role
    device: str
    disk: SourceDisk | None = None


Attached = dict[Resource, list[Attachment]]


class _Join(NamedTuple):
    """A resource type that joins two resources. Each end is the path of an id, or empty for the resource itself."""

    type: str
    holder: str
    child: str
    role: Role


# Addresses come after interfaces, because one that is held by an interface belongs to that interface's VM.
_JOINS = (
    _Join("aws_volume_attachment", "instance_id", "volume_id", "data"),
    _Join("azurerm_virtual_machine_data_disk_attachment", "virtual_machine_id", "managed_disk_id", "data"),
    _Join("azurerm_linux_virtual_machine", "", "os_managed_disk_id", "os"),
    _Join("azurerm_windows_virtual_machine", "", "os_managed_disk_id", "os"),
    _Join("azurerm_virtual_machine", "", "storage_os_disk.managed_disk_id", "os"),
    _Join("azurerm_virtual_machine", "", "storage_data_disk.managed_disk_id", "data"),
    _Join("aws_network_interface_attachment", "instance_id", "network_interface_id", "nic"),
    *(
        _Join(type, "", f"{block}.network_interface_id", "nic")
        for type in (INSTANCE, SPOT_REQUEST)
        for block in ("network_interface", "primary_network_interface")
    ),
    _Join("aws_network_interface", "attachment.instance", "", "nic"),
    *(_Join(type, "", "network_interface_ids", "nic") for type in AZURE_VMS),
    _Join("aws_eip", "instance", "", "ip"),
    _Join("aws_eip", "network_interface", "", "ip"),
    _Join("aws_eip_association", "instance_id", "allocation_id", "ip"),
    _Join("aws_eip_association", "network_interface_id", "allocation_id", "ip"),
    _Join("azurerm_network_interface", "", "ip_configuration.public_ip_address_id", "ip"),
    _Join("aws_ami_from_instance", "source_instance_id", "", "image"),
    _Join("azurerm_image", "source_virtual_machine_id", "", "image"),
    *(_Join(type, "source_virtual_machine_id", "", "restore_point") for type in BY_ROLE["restore_point"]),
)
_LISTS = ("network_interface_ids", "network_interface.", "storage_data_disk.", "ip_configuration.")


def attachments(resources: Sequence[Resource], resolver: Resolver) -> Attached:
    """Return the VMs that each resource belongs to. A snapshot belongs to the VMs of its source disk."""

    def ends(joiner: Resource, path: str, types: tuple[str, ...]) -> list[Resource]:
        if not path:
            return [joiner]
        return resolver.targets(joiner, tuple(path.split(".")), types, is_list=path.startswith(_LISTS))

    found: defaultdict[Resource, dict[Resource, Attachment]] = defaultdict(dict)
    for join in _JOINS:
        for joiner in (resource for resource in resources if resource.type == join.type):
            holders = ends(joiner, join.holder, (*VMS, *NICS))
            vms = [vm for holder in holders for vm in (found.get(holder, ()) if holder.type in NICS else [holder])]
            for position, child in enumerate(ends(joiner, join.child, BY_ROLE[join.role])):
                device = _device(joiner, child, join.role, position)
                for vm in vms:
                    found[child].setdefault(vm, Attachment(child.id, vm, join.role, device))
    attached = {child: list(by_vm.values()) for child, by_vm in found.items()}
    return attached | _snapshots(resources, attached, resolver)


def block_device(vm: Resource, role: Role, entry: object) -> Attachment:
    """Return the attachment of a volume that an instance declares inline."""
    id, device = (str(next(iter(dig(entry, name)), "")) for name in ("volume_id", "device_name"))
    return Attachment(id, vm, role, device.removeprefix("/dev/"))


def _device(joiner: Resource, child: Resource, role: Role, position: int) -> str:
    if role == "nic":
        return f"nic{_interface_index(joiner, child.id, position)}"
    if role != "data":
        return role
    if joiner.type == "aws_volume_attachment":
        return joiner.text("device_name").removeprefix("/dev/") or UNKNOWN
    for entry in dig(joiner.values, "storage_data_disk"):
        if isinstance(entry, dict) and entry.get("name") == child.text("name"):
            return f"lun{entry.get('lun')}"
    return f"lun{joiner.text('lun') or UNKNOWN}"


def _interface_index(joiner: Resource, id: str, position: int) -> object:
    """Return an interface's index on its VM. One without an id yet gets its position in the configuration."""
    listed = [str(each).lower() for each in dig(joiner.values, "network_interface_ids")]
    if id in listed:
        return listed.index(id)
    for entry in dig(joiner.values, "network_interface"):
        if id in dig(entry, "network_interface_id"):
            return entry.get("device_index")
    return joiner.text("device_index") or joiner.text("attachment", "device_index") or position


_SOURCES = {"aws_ebs_snapshot": ("volume_id",), "azurerm_snapshot": ("source_resource_id", "source_uri")}
_DISK_ATTACHMENTS = {join.type: join.child for join in _JOINS if join.role == "data" and join.holder}
# The blocks in which a VM declares a disk inline, with the disk's role and the attribute that holds its id.
_BLOCKS: dict[str, tuple[Role, str]] = {
    "root_block_device": ("os", "volume_id"),
    "ebs_block_device": ("data", "volume_id"),
    "os_disk": ("os", "id"),
    "storage_os_disk": ("os", "managed_disk_id"),
    "storage_data_disk": ("data", "managed_disk_id"),
}


def _snapshots(resources: Sequence[Resource], attached: Attached, resolver: Resolver) -> Attached:
    by_disk_id = dict(pair for vm in resources if vm.type in VMS for pair in _inline_disks(vm))
    found: Attached = {}
    for snapshot in resources:
        for source in _SOURCES.get(snapshot.type, ()):
            if links := _of_declared_disk(snapshot, source, attached, resolver):
                found[snapshot] = links
            elif link := by_disk_id.get(snapshot.text(source).lower()) or _of_new_vm(snapshot, source, resolver):
                found[snapshot] = [link._replace(id=snapshot.id)]
    return found


def _of_declared_disk(snapshot: Resource, source: str, attached: Attached, resolver: Resolver) -> list[Attachment]:
    """Return the attachments of a snapshot of a separately declared disk.

    A snapshot often refers to its disk through the attachment resource, in order to depend on it.
    """
    disks = resolver.targets(snapshot, (source,), DISKS) or [
        disk
        for joiner in resolver.targets(snapshot, (source,), _DISK_ATTACHMENTS)
        for disk in resolver.targets(joiner, (_DISK_ATTACHMENTS[joiner.type],), DISKS)
    ]
    links = []
    for disk in disks[:1]:
        after = disk.tags("tags_all") | disk.tags("tags")
        before = after if disk.before is None else all_tags(disk.before)
        for link in attached.get(disk, ()):
            source_disk = SourceDisk(disk.id, link.role, before, after, disk.is_unknown("tags"))
            links.append(Attachment(snapshot.id, link.vm, "snapshot", link.device, source_disk))
    return links


def _inline_disks(vm: Resource) -> Iterator[tuple[str, Attachment]]:
    for block, (role, attribute) in _BLOCKS.items():
        for entry in dig(vm.values, block):
            for id in filter(None, dig(entry, attribute)):
                yield str(id).lower(), _of_inline_disk(str(id).lower(), vm, role, entry)


def _of_new_vm(snapshot: Resource, source: str, resolver: Resolver) -> Attachment | None:
    """Return the attachment of a snapshot of a new VM's OS disk. A reference cannot identify an inline data disk."""
    data_blocks = [block for block, (role, _) in _BLOCKS.items() if role == "data"]
    if any(block in reference for reference in resolver.references(snapshot, source) for block in data_blocks):
        return None
    vms = resolver.targets(snapshot, (source,), VMS)
    return _of_inline_disk("", vms[0], "os", dig(vms[0].values, "root_block_device")) if vms else None


def _of_inline_disk(disk_id: str, vm: Resource, role: Role, entry: Any) -> Attachment:
    if vm.type in AZURE_VMS:  # No file shows these disks' tags, but Azure creates an OS disk with its VM's tags.
        after = vm.tags("tags") if role == "os" else {}
        before = tag_map(vm.before, "tags") if role == "os" and vm.before else after
    else:
        before = after = all_tags(entry) | vm.tags("volume_tags")
    names = [str(name).removeprefix("/dev/") for name in dig(entry, "device_name")]
    luns = [f"lun{lun}" for lun in dig(entry, "lun")]
    device = next(iter(names + luns), "os" if role == "os" else UNKNOWN)
    return Attachment("", vm, "snapshot", device, SourceDisk(disk_id, role, before, after))
