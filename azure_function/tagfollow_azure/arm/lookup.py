"""Some resources by id, each with everything that it follows."""

import time
from collections.abc import Collection

from msgspec.structs import replace

from tagfollow.cloud.kinds import DETACHED, found_through
from tagfollow.cloud.protocol import Observation
from tagfollow.model import Role
from tagfollow.report import Failure
from tagfollow_azure.ids import ADDRESS, ATTACHED, DISK, NIC, split

from .api import ArmApi
from .captures import CAPTURES
from .followers import FOLLOWERS, following, roles_of
from .machines import addresses, detached, interface, is_detached
from .reader import Reader, name_children
from .shapes import Resource


class Lookup:
    def __init__(self, api: ArmApi, ids: Collection[str], roles: Collection[Role]) -> None:
        self._subscription, self._ids, self._roles = api.subscription, ids, roles
        self._needed = {*roles, *found_through(roles)}
        self._seen, self._reader = Observation(time.time()), Reader(api)
        self._due = [id for id in ids if self._needed.intersection(roles_of(split(id).type))]
        self._ways: dict[str, str] = {}  # for a child that does not name its VM, the next resource on the way there

    def run(self) -> Observation:
        self._reader.read_machines(self._ids)
        self._seen.parents = [machine.parent for machine in self._reader.machines.values()]
        followers = self._read_followers()
        self._read_addresses()
        self._link_attached()
        if DETACHED in self._roles:
            self._add_detached()
        for role, type in CAPTURES.items():
            self._seen.children += self._reader.link_captures(self._seen, role, self._reader.read(self._due_of(type)))
        for role in FOLLOWERS:
            self._seen.children += following(role, followers[role], {child.id: child for child in self._seen.children})
        self._reader.account_for(self._seen, self._ids, {})
        self._fail_with_their_ways()
        return self._seen.only(self._roles)

    def _due_of(self, type: str) -> list[str]:
        return [id for id in (*self._due, *self._ways.values()) if split(id).type == type]

    def _read_followers(self) -> dict[Role, list[Resource]]:
        """From the furthest to the nearest, since each names the next."""
        read = {}
        for role, follower in reversed(FOLLOWERS.items()):
            read[role] = self._reader.read(self._due_of(follower.type))
            ways = {resource.id.lower(): follower.upstream(resource).id for resource in read[role]}
            self._ways |= {id: way for id, way in ways.items() if split(way).subscription == self._subscription}
        return read

    def _read_addresses(self) -> None:
        """An address leads to its interface, and an interface that was asked for stands for its addresses."""
        asked_interfaces = self._due_of(NIC)
        for address in self._reader.read(self._due_of(ADDRESS)):
            if nic := interface(address):
                self._ways[address.id.lower()] = nic
        if "ip" in self._roles:
            self._due += [id for nic in self._reader.read(asked_interfaces) for id in addresses(nic)]

    def _link_attached(self) -> None:
        seen, reader = self._seen, self._reader
        asked_machines = [reader.machines[parent.id] for parent in seen.parents]
        for type, roles in ATTACHED.items():
            named = name_children(seen, asked_machines, self._needed.intersection(roles))
            seen.children += reader.link(seen, reader.read([*named, *self._due_of(type)]), named)
            reader.account_for(seen, [id for id in named if id not in self._ids], named)

    def _add_detached(self) -> None:
        """A disk that a VM lists is being attached, whatever the disk says."""
        listed = {id for machine in self._reader.machines.values() for id in machine.parent.disks}
        disks = self._reader.read([id for id in self._due_of(DISK) if id not in listed])
        self._seen.children += map(detached, filter(is_detached, disks))

    def _fail_with_their_ways(self) -> None:
        """A child whose way to its VM could not be read must not pass for one that has no VM."""
        failures = {failure.resource: failure for failure in self._seen.failures}
        for id, way in reversed(self._ways.items()):
            if way in failures:
                failures[id] = replace(failures[way], resource=id)
            elif error := self._reader.error(way):
                failures[id] = Failure.of(id, error)
            else:
                continue
            self._seen.failures.append(failures[id])
