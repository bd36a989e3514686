"""What a cloud's package gives the command. The functions use none of it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from .bills import BillFormats
from .cloud.protocol import Cloud
from .ledger.store import Ledger
from .model import TagRules
from .monitor import Monitor
from .report import Failure
from .runtime.requests import SyncRequest


class ScopeOptions(Struct, frozen=True):
    """The options that choose scopes. Each provider reads its own."""

    regions: tuple[str, ...] = ()
    all_regions: bool = False
    profiles: tuple[str, ...] = ()
    assume_roles: tuple[str, ...] = ()
    all_accounts: str | None = None
    subscriptions: tuple[str, ...] = ()
    all_subscriptions: bool = False
    management_groups: tuple[str, ...] = ()


class NamedResource(NamedTuple):
    id: str  # as the ledger holds it
    home: str  # its region or subscription, if the name says
    is_vm: bool
    is_container: bool = False  # a resource group or a subscription


# What a name may stand for. Each takes in the one before.
Sought = Literal["vm", "resource", "container"]


class Scope(Protocol):
    """Where a command works: one account and region, or one subscription."""

    label: str
    name: str  # what people call it, where that is not its label and was learnt while choosing it
    arguments: tuple[str, ...]  # the options that choose it alone

    def cloud(self, rate: float) -> Cloud: ...

    def find(self, name: str, sought: Sought) -> list[str]:
        """The ids of what has exactly this name: VMs, then also disks, then also a group or the subscription."""

    def stored_name(self) -> str:
        """Its name inside a SQLite file. Part of the stored format."""

    def monitor(self, ledger: Ledger) -> Monitor:
        """For the deployment that keeps this ledger."""

    def table(self, name: str) -> Ledger:
        """The ledger in the cloud's own store that `--ledger` names."""

    def deployment(self) -> Ledger | None:
        """Where a deployment keeps its ledger, which may turn out to be absent. None if there certainly is none."""


class Target(Protocol):
    """A scope to deploy to. Each cloud's adds the calls that deploying there needs."""

    @property
    def scope(self) -> Scope: ...


class Provider(Protocol):
    """One cloud. Every provider is asked whose a name is, so only events, scopes and targets may load an SDK."""

    name: str
    rules: TagRules
    bills: BillFormats
    options: tuple[str, ...]  # the command's options that mean nothing on another cloud
    example_vm: str  # an id, for messages
    terraform_prefixes: tuple[str, ...]  # of its resource types

    def targets(self, options: ScopeOptions) -> Iterator[Target | Failure]:
        """The scopes that the options choose, for `deploy` and `remove`."""

    def owns_id(self, name: str) -> bool:
        """Whether the name is meant as one of this cloud's ids, well formed or not."""

    def owns_scope(self, name: str) -> bool: ...

    def owns_event(self, event: dict[str, Any]) -> bool: ...

    def owns_ledger(self, name: str) -> bool: ...

    def is_one_store(self, ledger: str) -> bool:
        """Whether this ledger's name means the same store in every scope, and not each scope's own."""

    def parse_resource(self, name: str) -> NamedResource | None:
        """A resource by its id, in any form that needs no call. None for other text, which may be its name."""

    def parse_event(self, event: dict[str, Any]) -> SyncRequest: ...

    def scopes(self, options: ScopeOptions, homes: Sequence[str] = (), hint: str = "") -> Iterator[Scope | Failure]:
        """Those that the options choose, each once. `homes` are the regions or subscriptions to use if they name none.

        `hint` may be a scope's name, and decides where nothing else does.
        """
