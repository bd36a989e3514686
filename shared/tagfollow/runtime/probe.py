"""What both clouds' answers to a probe share."""

import os
from collections.abc import Callable, Iterable, Iterator

from tagfollow.engine import pins
from tagfollow.engine.context import Context
from tagfollow.errors import Fault
from tagfollow.ledger.heartbeat import Check
from tagfollow.ledger.store import Ledger, Stored, Swap
from tagfollow.model import Child

from .requests import SyncRequest

Checks = Callable[[Context], Iterable[Check]]


def stopped(action: str, fault: Fault) -> Check:
    return _failed(action, str(fault), may_pass=fault.retry)


def _failed(action: str, detail: str, *, may_pass: bool) -> Check:
    """A fault that may pass, such as a lost reply, says nothing about a right. The work still could not be done."""
    return Check(action, None, detail, failed=True) if may_pass else Check(action, False, detail)


def use_ledger(ledger: Ledger) -> Iterator[Check]:
    """Try each kind of write that tagging needs, on scratch rows. The answer itself is stored by another kind."""
    alone, *together = keys = [f"probe-{os.urandom(6).hex()}" for _ in range(3)]
    body = Stored().encode()
    revisions: dict[str, str] = {}
    tries: dict[str, Callable[[], list[Swap]]] = {
        "write a ledger record": lambda: [Swap(alone, body, None)],
        "write several ledger records at once": lambda: [Swap(key, body, None) for key in together],
        "delete a ledger record": lambda: [Swap(key, None, revisions[key]) for key in list(revisions)[:1]],
    }
    for action, make_swaps in tries.items():
        if not (swaps := make_swaps()):
            continue  # nothing could be written, so there is nothing to delete
        try:
            revisions |= ledger.swap("control", swaps)
        except Fault as fault:
            yield stopped(action, fault)
        else:
            yield Check(action, True)
    ledger.put("control", dict.fromkeys(keys))


def use_queue(enqueue: Callable[[list[str]], None]) -> Check:
    """Send a message that names no work, the way a sweep sends its own."""
    action = "send to the queue"
    try:
        enqueue([SyncRequest().message()])
    except Fault as fault:
        return stopped(action, fault)
    return Check(action, True)


def read_pins(context: Context) -> tuple[list[Check], list[str]]:
    """Whether the pinned resources can be read, and those that were found."""
    action = "read pinned resources"
    try:
        if not (ids := pins.located(context.cloud, context.policy)):
            return [], []
        seen = context.cloud.fetch(list(ids))
    except Fault as fault:
        return [stopped(action, fault)], []
    refusals = [_failed(action, f"{row.code}: {row.message}", may_pass=row.retry) for row in seen.failures]
    return refusals[:1] or [Check(action, True)], [child.id for child in seen.children]


def list_filtered(context: Context) -> Iterator[tuple[Check, Child | None]]:
    """For each type that a pin's filter names, whether it can be listed, and the first match."""
    cloud, policy = context.cloud, context.policy
    for type in pins.filtered_types(cloud, policy):
        try:
            first = next((child for child in cloud.of_type(type) if policy.matching(child.id, child.tags)), None)
        except Fault as fault:
            yield stopped(f"list {type} for pins", fault), None
        else:
            yield Check(f"list {type} for pins", True), first
