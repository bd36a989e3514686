"""Pauses, which stop writes without a redeployment."""

from collections.abc import Callable, Collection

from tagfollow.errors import CloudError
from tagfollow.model import Child

from .store import Ledger, Stored

EVERYTHING = "*"
CHECK_SECONDS = 5
PAUSED = CloudError("paused", "All writes are paused. `tagfollow unpause` ends that.", "cancelled")
RESOURCE_PAUSED = CloudError(
    "paused", "It, or something that it belongs to, is paused. `tagfollow unpause` with that id ends it.", "cancelled"
)


class Pause(Stored, frozen=True):
    time: float


def paused(ledger: Ledger) -> set[str]:
    """Return the paused ids: resources, VMs, resource groups, subscriptions and `EVERYTHING`."""
    return {row.key for row in ledger.scan("pause")}


def pause(ledger: Ledger, ids: Collection[str], now: float) -> None:
    ledger.put("pause", dict.fromkeys(ids, Pause(now).encode()))


def unpause(ledger: Ledger, ids: Collection[str]) -> None:
    ledger.put("pause", dict.fromkeys(ids))


def covers(ids: Collection[str], child: Child) -> bool:
    """Return whether a paused id names the resource, something that it follows or is attached to, or a container.

    An Azure id is a path, and its prefixes are the ids of its resource group and its subscription.
    """
    containers = tuple(f"{each}/" for each in ids if each.startswith("/"))
    return any(id in ids or id.startswith(containers) for id in child.lineage)


class Pauses:
    """The pauses as a run sees them. They are read again every few seconds."""

    def __init__(self, ledger: Ledger, now: Callable[[], float]) -> None:
        self._ledger, self._now = ledger, now
        self._paused: set[str] = set()
        self._read_at: float | None = None

    def covers_everything(self) -> bool:
        return EVERYTHING in self._current()

    def covers(self, child: Child) -> bool:
        ids = self._current()
        return bool(ids) and covers(ids, child)

    def _current(self) -> set[str]:
        asked = self._now()
        if self._read_at is None or asked - self._read_at >= CHECK_SECONDS:
            self._paused, self._read_at = paused(self._ledger), asked
        return self._paused
