"""Reading resources one by one, and linking them to their VMs."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from tagfollow.cloud.pace import in_parallel
from tagfollow.cloud.protocol import Observation
from tagfollow.errors import CloudError
from tagfollow.model import Child, Role
from tagfollow.report import Failure
from tagfollow_azure import ids as resource_ids

from .api import ArmApi
from .captures import captured, source
from .machines import Machine, Slot, addresses, child, interface, machine, owners, unread
from .shapes import Resource


class Reader:
    """The reads of one observation. Each resource is read once, and errors are remembered too."""

    def __init__(self, api: ArmApi) -> None:
        self._api = api
        self._results: dict[str, Resource | CloudError | None] = {}
        self._holders: dict[str, str] = {}  # each interface's VM
        self.machines: dict[str, Machine] = {}

    def read(self, ids: Collection[str]) -> list[Resource]:
        self._results.update(in_parallel(self._read, set(ids).difference(self._results)))
        return [found for id in sorted(set(ids)) if isinstance(found := self._results[id], Resource)]

    def read_machines(self, ids: Iterable[str]) -> None:
        new = [id for id in ids if id not in self.machines and resource_ids.split(id).type == resource_ids.VM]
        self.machines.update({vm.id.lower(): machine(vm) for vm in self.read(new)})

    def link(self, seen: Observation, resources: Iterable[Resource], named: Mapping[str, Machine]) -> list[Child]:
        """Return the resources, each linked to all of its VMs. Link interfaces before their addresses."""
        resources = list(map(self._with_owner, resources))
        self.read_machines(owner for resource in resources for owner in owners(resource))
        children = []
        for resource in resources:
            id, vms = resource.id.lower(), tuple(owners(resource))
            if error := next(filter(None, map(self.error, vms)), None):
                seen.failures.append(Failure.of(id, error, vms))
            elif (linked := child(resource, self.machines, named.get(id))).links:
                children.append(linked)
                if linked.role == "nic" and not linked.skip:
                    self._holders[id] = vms[0]
                    self.machines[vms[0]].slots.update(dict.fromkeys(addresses(resource), Slot("ip", "ip")))
        return children

    def link_captures(self, seen: Observation, role: Role, captures: Collection[Resource]) -> list[Child]:
        """Link captures to their VMs. One whose VM could not be read fails, so it is not taken to have no VM."""
        self.read_machines(map(source, captures))
        children = []
        for capture in captures:
            if error := self.error(vm := source(capture)):
                seen.failures.append(Failure.of(capture.id.lower(), error, (vm,)))
            else:
                children.append(captured(role, capture, self.machines))
        return children

    def error(self, id: str) -> CloudError | None:
        return found if isinstance(found := self._results.get(id), CloudError) else None

    def record_unread(self, seen: Observation, ids: Iterable[str], named: Mapping[str, Machine]) -> None:
        """Add to `seen` those of `ids` that are missing or could not be read."""
        for id in ids:
            if error := self.error(id):
                seen.failures.append(Failure.of(id, error, (named[id].parent.id,) if id in named else ()))
            elif id in self._results and self._results[id] is None:
                seen.missing.append(id)

    def _with_owner(self, resource: Resource) -> Resource:
        """Set `managedBy` to the VM of an interface or an address, as Azure does only for a disk."""
        if nic := interface(resource):
            return replace(resource, managed_by=self._holders.get(nic))
        vm = resource.properties.virtual_machine
        return replace(resource, managed_by=vm.id) if vm else resource

    def _read(self, id: str) -> Resource | CloudError | None:
        try:
            return self._api.resource(id)
        except CloudError as error:
            return error


def children_to_read(seen: Observation, machines: Iterable[Machine], roles: Collection[Role]) -> dict[str, Machine]:
    """Return the ids to read, each with a VM that lists it. Skipped resources go into `seen` without a read."""
    slots = [(id, slot, m) for m in machines for id, slot in m.slots.items() if slot.role in roles]
    named = {id: m for id, slot, m in slots if not slot.skip}
    seen.children += {id: unread(id, m) for id, _, m in slots if id not in named}.values()
    return named
