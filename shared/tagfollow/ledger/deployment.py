"""The ledger rows in which a deployment publishes its policy and state for the command."""

from msgspec import Struct

from tagfollow.policy.file import PolicyText
from tagfollow.policy.model import Policy, digest

from .heartbeat import KEYS, Answer, Heartbeat, LastEvent, LastSweep, UnreadRules, decode_row
from .pauses import EVERYTHING, pause
from .store import Ledger, Stored, decode

_KEY = "deployment"


class Deployed(Stored, frozen=True):
    policy: str | None = None
    start_paused: str = ""


class Deployment(Struct, frozen=True):
    """The deployment's control rows, as of one read."""

    policy: PolicyText | None = None
    start_paused: str = ""
    heartbeat: Heartbeat | None = None
    last_event: LastEvent | None = None
    last_sweep: LastSweep | None = None
    answer: Answer | None = None
    unread_rules: UnreadRules | None = None

    @property
    def policy_is_known(self) -> bool:
        """Functions without a policy publish none, so only their heartbeat shows that they use the default."""
        return bool(self.policy or (self.heartbeat and self.heartbeat.policy == digest(Policy())))


def read(ledger: Ledger) -> Deployment:
    rows = ledger.get("control", [_KEY, *KEYS.values()])
    deployed = decode(rows[_KEY], Deployed) if _KEY in rows else Deployed()
    return Deployment(
        None if deployed.policy is None else PolicyText(deployed.policy, f"the policy in {ledger.name}"),
        deployed.start_paused,
        decode_row(rows, Heartbeat),
        decode_row(rows, LastEvent),
        decode_row(rows, LastSweep),
        decode_row(rows, Answer),
        decode_row(rows, UnreadRules),
    )


def stored_policy(ledger: Ledger) -> PolicyText | None:
    return read(ledger).policy


def publish(
    ledger: Ledger, policy: PolicyText | None, start_paused: str, now: float, known: Deployment | None = None
) -> None:
    """Store a function's policy for the command. Each new `start_paused` token pauses everything, once.

    A caller that has just read the control rows can pass them as `known` to save a read.
    """
    known = known or read(ledger)
    old = Deployed(known.policy.text if known.policy else None, known.start_paused)
    new = Deployed(policy.text if policy else old.policy, start_paused or old.start_paused)
    if new.start_paused != old.start_paused:
        pause(ledger, [EVERYTHING], now)
    if new != old:
        ledger.put("control", {_KEY: new.encode()})
