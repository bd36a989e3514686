"""The command's report: the core's, for several places at once, and what a person needs in order to approve it."""

from msgspec import UNSET, Struct, UnsetType

from tagfollow.cloud.protocol import Observation
from tagfollow.model import Tags
from tagfollow.planning.options import PlanOptions
from tagfollow.report import Report


class Amount(Struct, frozen=True):
    count: int = 0
    gib: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.count + other.count, self.gib + other.gib)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.count - other.count, self.gib - other.gib)


class KeyCoverage(Struct, frozen=True):
    key: str
    now: Amount  # of all the counted `disks`, those that have the key, with the wanted value if one is wanted
    after: Amount
    wanted: Amount  # the disks that should have the key
    lacking_now: Amount  # those of them without the wanted value
    lacking_after: Amount

    @property
    def right_now(self) -> Amount:
        return self.wanted - self.lacking_now

    @property
    def right_after(self) -> Amount:
        return self.wanted - self.lacking_after


class Coverage(Struct, frozen=True):
    vms: int
    untagged_vms: int
    disks: Amount  # attached, and not skipped
    detached: Amount | None  # None where they were not listed
    coverage: list[KeyCoverage]  # each key that some disk should have, the best covered first
    leftovers: dict[str, int]  # keys that an Azure OS disk has and its VM has not, and on how many disks


class Gap(Struct, frozen=True):
    """A disk without the wanted value of one key."""

    resource: str
    key: str  # as the report's rows spell it for this disk
    gib: int
    remains: bool  # after the changes


class PageFacts(Struct):
    """What only a page needs. It grows with the fleet, so it is gathered for no other format."""

    vm_tags: dict[str, Tags] = {}
    gaps: dict[str, list[Gap]] = {}  # by the key of a `KeyCoverage`

    def add_vms(self, seen: Observation, options: PlanOptions) -> None:
        linked = (link.parent for child in seen.children for link in child.links)
        vms = {vm.id: vm for vm in (*seen.parents, *linked)}
        self.vm_tags.update({id: options.shareable(vm.tags) for id, vm in vms.items()})


class FleetReport(Report, kw_only=True):
    places: list[str] = []
    place_names: dict[str, str] = {}  # of the subscriptions among them, where known
    census: Coverage | None = None
    notes: list[str] = []
    page_facts: PageFacts | UnsetType = UNSET
