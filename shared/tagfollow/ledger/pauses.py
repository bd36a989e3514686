"""The pause switches, which stop writes without a redeployment."""

from collections.abc import Callable, Collection

from tagfollow.errors import CloudError
from tagfollow.model import Child

from .store import Ledger, Stored

EVERYTHING = "*"
CHECK_SECONDS = 5
PAUSED = CloudError("paused", "All writes are paused. `tagfollow unpause` ends that.", "cancelled")
HELD = CloudError(
    "paused", "It, or what it belongs to, is paused. `tagfollow unpause` with that id ends it.", "cancelled"
)


class Pause(Stored, frozen=True):
    time: float


def paused(ledger: Ledger) -> set[str]:
    """The ids of paused children, VMs, resource groups and subscriptions, and `EVERYTHING`."""
    return {row.key for row in ledger.scan("pause")}


def pause(ledger: Ledger, ids: Collection[str], now: float) -> None:
    ledger.put("pause", dict.fromkeys(ids, Pause(now).encode()))


def unpause(ledger: Ledger, ids: Collection[str]) -> None:
    ledger.put("pause", dict.fromkeys(ids))


def covers(switches: Collection[str], child: Child) -> bool:
    """Whether one of these names the child, what it follows or is attached to, or what any of those lies in.

    An id that is a path, as on Azure, lies in each shorter path: its resource group and its subscription.
    """
    containers = tuple(f"{switch}/" for switch in switches if switch.startswith("/"))
    return any(id in switches or id.startswith(containers) for id in child.lineage)


class Pauses:
    """The switches as a run under way sees them: read again every few seconds."""

    def __init__(self, ledger: Ledger, now: Callable[[], float]) -> None:
        self._ledger, self._now = ledger, now
        self._paused: set[str] = set()
        self._read_at: float | None = None

    def hold_everything(self) -> bool:
        return EVERYTHING in self._switches()

    def hold(self, child: Child) -> bool:
        switches = self._switches()
        return bool(switches) and covers(switches, child)

    def _switches(self) -> set[str]:
        asked = self._now()
        if self._read_at is None or asked - self._read_at >= CHECK_SECONDS:
            self._paused, self._read_at = paused(self._ledger), asked
        return self._paused
