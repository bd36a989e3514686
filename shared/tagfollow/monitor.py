"""What `status` asks of a cloud about the parts of a deployment that lie outside its ledger."""

from typing import Protocol

from msgspec import Struct


class Problem(Struct, frozen=True):
    kind: str
    message: str  # with what to do


class Alarm(Struct, frozen=True):
    name: str
    notifies: bool
    complaint: str = ""  # if it has gone off for something that `status` cannot see for itself


class Monitor(Protocol):
    """One scope. Each look needs its own rights, and raises `CloudError` without them."""

    event_source: str  # what `event_problems` looks at, for a note that it could not

    def has_vms(self) -> bool: ...

    def waiting(self) -> int:
        """Messages on the queue, due or being worked on. Delayed ones count only where the queue cannot tell."""

    def dead_letters(self) -> int: ...

    def alarms(self) -> list[Alarm]: ...

    def event_problems(self) -> list[Problem]:
        """Why events may not reach the queue."""

    def send(self, body: str) -> None:
        """Put a message on the queue."""
