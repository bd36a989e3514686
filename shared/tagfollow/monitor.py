"""The interface through which `status` checks a deployment's queues, alarms and event source."""

from typing import Protocol

from msgspec import Struct


class Problem(Struct, frozen=True):
    kind: str
    message: str  # says what to do about it


class Alarm(Struct, frozen=True):
    name: str
    notifies: bool
    complaint: str = ""  # set if the alarm is firing for a cause that `status` cannot see for itself


class Monitor(Protocol):
    """The checks for one place. Each needs its own permissions, and raises `CloudError` without them."""

    event_source: str  # what `event_problems` checks, for the message when it cannot

    def has_vms(self) -> bool: ...

    def waiting(self) -> int:
        """Count the messages that are due or in progress, and delayed ones if the queue cannot tell them apart."""

    def dead_letters(self) -> int: ...

    def alarms(self) -> list[Alarm]: ...

    def event_problems(self) -> list[Problem]:
        """Return the reasons why events may not reach the queue."""

    def send(self, body: str) -> None:
        """Put a message on the queue."""
