"""The rows in which the functions report their health. Nothing else writes them.

They are separate rows because each is written whole and unconditionally. Losing one affects only `status`.
"""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct

from tagfollow.errors import CloudError

from .store import Ledger, Row, Stored, decode


class Heartbeat(Stored, frozen=True):
    """A function writes this when it starts, sweeps or answers a probe."""

    release: str
    time: float
    since: float = 0  # the time of the first heartbeat
    policy: str | None = None  # the policy's digest
    dry_run: bool = False
    error: str = ""  # why the function could not start


class LastEvent(Stored, frozen=True):
    time: float


class LastSweep(Stored, frozen=True):
    """The last sweep that reached the end of the fleet."""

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
    """The answer to the latest probe."""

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


def decode_row(rows: Mapping[str, Row], shape: type[S]) -> S | None:
    """Decode the row of this type. A damaged row counts as absent, so it stops no work and gets replaced."""
    row = rows.get(KEYS[shape])
    try:
        return decode(row, shape) if row else None
    except CloudError:
        return None


def write(ledger: Ledger, *bodies: Stored) -> None:
    ledger.put("control", {KEYS[type(body)]: body.encode() for body in bodies})
