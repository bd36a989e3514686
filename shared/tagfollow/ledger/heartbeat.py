"""The rows in which the functions, and nobody else, say what they are and that they run.

Each is written whole and without a condition, so they are separate rows. Losing one loses only a report.
"""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct

from tagfollow.errors import CloudError

from .store import Ledger, Row, Stored, decode


class Heartbeat(Stored, frozen=True):
    """Written when a function starts, sweeps or answers a probe."""

    release: str
    time: float
    since: float = 0  # of the first heartbeat
    policy: str | None = None  # its digest
    dry_run: bool = False
    error: str = ""  # why the function could not start


class LastEvent(Stored, frozen=True):
    time: float


class LastSweep(Stored, frozen=True):
    """The last that reached the end of the fleet."""

    time: float


class UnreadRules(Stored, frozen=True):
    """Why the functions could not read the cloud's backup rules. It is empty once they can again."""

    reasons: tuple[str, ...] = ()


class Check(Struct, frozen=True):
    action: str  # such as "read volumes"
    allowed: bool | None  # None if it could not be tried
    detail: str = ""
    failed: bool = False  # it was tried and did not work, for a reason that may not be a missing right


class Answer(Stored, frozen=True):
    """To the latest probe."""

    time: float
    checks: tuple[Check, ...]


KEYS: dict[type[Stored], str] = {
    Heartbeat: "heartbeat",
    LastEvent: "last-event",
    LastSweep: "last-sweep",
    Answer: "probe",
    UnreadRules: "unread-rules",
}
S = TypeVar("S", bound=Stored)


def among(rows: Mapping[str, Row], shape: type[S]) -> S | None:
    """A row that cannot be read counts as absent: it must stop no work, and the functions will replace it."""
    row = rows.get(KEYS[shape])
    try:
        return decode(row, shape) if row else None
    except CloudError:
        return None


def write(ledger: Ledger, *bodies: Stored) -> None:
    ledger.put("control", {KEYS[type(body)]: body.encode() for body in bodies})
