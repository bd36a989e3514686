"""What a cloud's package says about its bills. Only the command reads them."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple


class Columns(NamedTuple):
    """One format's names for each column, the preferred first. Case and punctuation do not count."""

    resource: tuple[str, ...]
    cost: tuple[str, ...]
    currency: tuple[str, ...]


FOCUS = Columns(("ResourceId",), ("BilledCost",), ("BillingCurrency",))


class ExportRun(NamedTuple):
    """One delivery of a scheduled export, as its manifest describes it. Each run repeats its period so far."""

    payer: str  # the account or scope whose costs it holds; empty if the manifest does not say
    export: str
    period: str
    recency: tuple[bool, str]  # whether the cloud marks it as current, then its time; the greatest is the newest
    files: tuple[str, ...]  # by their paths in the cloud's storage


class BillFormats(NamedTuple):
    """The patterns are regular expressions that both Python and RE2 read, for text in lower case."""

    columns: tuple[Columns, ...]
    resource_id: str  # finds in a line's resource, as its first group, the id that the ledger would hold
    storage_id: str  # finds the ids of disks and snapshots
    period_folder: str  # the whole name of a folder that holds one period's runs
    run_in_name: str | None  # finds the run in a file's name, where runs may share a folder
    manifest: str  # finds a manifest's path
    not_costs: str | None  # finds the paths of tables that an export delivers beside its costs
    read_manifest: Callable[[Path, bytes], ExportRun]  # raises `msgspec.DecodeError`
    how_to_get_ids: str


class Bill(NamedTuple):
    currency: str | None
    total: Decimal
    costs: dict[str, Decimal]  # by resource id, as the ledger holds it
    files: list[Path]
    notes: list[str]  # about files that were left out
