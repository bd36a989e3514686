"""The allocation report: cost by tag value, now and after `apply`. These fields are its JSON."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from tagfollow.model import Role, Tags
from tagfollow.report import Failure

Money = str  # decimal text with no exponent, for `Decimal`


def money(amount: Decimal) -> Money:
    text = f"{amount:f}"
    return (text.rstrip("0").removesuffix(".") if "." in text else text) if amount else "0"


class ResourceRow(Struct, frozen=True):
    """One resource. A value of None is unallocated, and a cost of None means that no bill was given."""

    resource: str
    role: Role  # `disk` where no VM says which kind of disk it is
    parents: tuple[str, ...]  # its VMs, which `Allocation.vms` describes
    place: str
    gib: int
    cost: Money | None
    now: str | None
    after: str | None
    cause: str | None  # None where `after` has a value that nothing disputes
    detail: str | None = None  # the cause in this resource's own terms, where there is more to say


class Vm(Struct, frozen=True):
    name: str
    tags: Tags


class Share(Struct, frozen=True):
    """The sum of some rows."""

    count: int
    gib: int
    cost: Money | None

    @classmethod
    def of(cls, rows: Iterable[ResourceRow], *, priced: bool) -> "Share":
        rows = list(rows)
        cost = money(sum((Decimal(row.cost or 0) for row in rows), Decimal(0))) if priced else None
        return cls(len(rows), sum(row.gib for row in rows), cost)

    @property
    def weight(self) -> tuple[Decimal, int, int]:
        """For sorting by size: money if there is any, then GiB."""
        return Decimal(self.cost or 0), self.gib, self.count


class BeforeAndAfter(Struct, frozen=True):
    now: Share
    after: Share


class ValueShare(Struct, frozen=True):
    """The rows whose `now` is this value, and those whose `after` is."""

    value: str | None
    now: Share
    after: Share


class ValueMove(Struct, frozen=True):
    """The rows with this `now` and this other `after`."""

    now: str | None
    after: str | None
    amount: Share


class PlaceShare(Struct, frozen=True):
    place: str
    total: Share
    unallocated: BeforeAndAfter


class VmShare(Struct, frozen=True):
    """A cause's rows that have this VM among their parents. A shared disk counts for each of its VMs."""

    vm: str
    amount: Share


class CauseShare(Struct, frozen=True):
    """The rows with this cause: those left unallocated, and those whose value is disputed."""

    cause: str
    meaning: str
    remedy: str
    amount: Share
    unallocated: Share  # the part of `amount` whose `after` is None
    vms: list[VmShare]  # those that need the tag; empty where tagging a VM would not help


class BillTotals(Struct, frozen=True):
    currency: str | None
    total: Money  # every line
    matched: Money  # the rows' sum
    unmatched: Money  # disks and snapshots that have no row
    files: list[str] = []  # those that were read


class Spelling(Struct, frozen=True):
    """Texts that differ only in case, spaces, `-` or `_`, and that the policy does not yet make one."""

    key: str | None  # the key that has these values; None where they are keys themselves
    right: str  # the one that is proposed
    wrong: dict[str, int]  # each other, with how many VMs and resources have it


class PolicyLines(Struct, frozen=True):
    lead: str  # where they go
    lines: list[str]  # printable TOML


class Allocation(Struct, kw_only=True):
    """Every list of sums has the largest first."""

    version: int = 1
    run: str
    key: str
    summary: str = ""  # the lead sentence
    total: Share
    unallocated: BeforeAndAfter
    values: list[ValueShare]
    moves: list[ValueMove]
    places: list[PlaceShare]
    causes: list[CauseShare]
    bill: BillTotals | None
    rows: list[ResourceRow]
    vms: dict[str, Vm]  # by id: each of the rows' parents that could be read
    place_names: dict[str, str] = {}  # of those places whose id is not their name
    spellings: list[Spelling] = []
    policy_lines: list[PolicyLines] = []  # that would make those spellings one
    failures: list[Failure] = []
    notes: list[str] = []
