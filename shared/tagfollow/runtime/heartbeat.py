"""Writes a function's heartbeat, which `tagfollow status` reads."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from tagfollow import __version__
from tagfollow.errors import CloudError
from tagfollow.ledger import heartbeat
from tagfollow.ledger.deployment import Deployment
from tagfollow.ledger.heartbeat import Answer, Check, Heartbeat, LastEvent, LastSweep, UnreadRules
from tagfollow.ledger.store import Ledger, Stored
from tagfollow.policy.model import Policy, digest

EVENT_MARK_SECONDS = 300  # a mark for each event would add a write to each
MAX_ERROR = 1000


class HeartbeatWriter:
    def __init__(self, ledger: Ledger, known: Deployment, now: float) -> None:
        self._ledger = ledger
        self._since = (known.heartbeat and known.heartbeat.since) or now
        self._event_marked = known.last_event.time if known.last_event else 0

    def running(self, policy: Policy, now: float) -> None:
        self._mark(self._beat(policy, now))

    def crashed(self, error: str, now: float) -> None:
        self._mark(Heartbeat(__version__, now, self._since, error=error[:MAX_ERROR]))

    def handled_event(self, now: float, unread_rules: Sequence[str] = ()) -> None:
        if now - self._event_marked >= EVENT_MARK_SECONDS:
            self._event_marked = now
            self._mark(LastEvent(now), *([UnreadRules(tuple(unread_rules))] if unread_rules else []))

    def read_rules(self, unread: tuple[str, ...], known: Deployment) -> None:
        if (mark := UnreadRules(unread)) != (known.unread_rules or UnreadRules()):
            self._mark(mark)

    def swept(self, now: float) -> None:
        self._mark(LastSweep(now))

    def answer(self, policy: Policy, checks: Iterable[Check], now: float) -> None:
        """Store the answer to a probe. An error is raised, so that the probe is delivered again."""
        heartbeat.write(self._ledger, self._beat(policy, now), Answer(now, tuple(checks)))

    def _beat(self, policy: Policy, now: float) -> Heartbeat:
        return Heartbeat(__version__, now, self._since, digest(policy), policy.dry_run)

    def _mark(self, *bodies: Stored) -> None:
        with suppress(CloudError):  # the work itself reports a ledger that cannot be used
            heartbeat.write(self._ledger, *bodies)
