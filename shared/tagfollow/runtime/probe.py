"""The checks of a probe that are the same on both clouds."""

import os
from collections.abc import Callable, Iterable, Iterator

from tagfollow.engine import pins
from tagfollow.engine.context import Context
from tagfollow.errors import CloudError
from tagfollow.ledger.heartbeat import Check
from tagfollow.ledger.store import Ledger, Stored, Swap
from tagfollow.model import Child

from .requests import SyncRequest

Checks = Callable[[Context], Iterable[Check]]


def stopped(action: str, error: CloudError) -> Check:
    return _failed(action, str(error), may_pass=error.retry)


def _failed(action: str, detail: str, *, may_pass: bool) -> Check:
    """An error that may pass, such as a lost reply, says nothing about a right. The work still could not be done."""
    return Check(action, None, detail, failed=True) if may_pass else Check(action, False, detail)


def _tried(action: str, attempt: Callable[[], object]) -> Check:
    try:
        attempt()
    except CloudError as error:
        return stopped(action, error)
    return Check(action, True)


def use_ledger(ledger: Ledger) -> Iterator[Check]:
    """Try each kind of write that tagging needs, on scratch rows. The answer itself is stored by another kind."""
    keys, body = [f"probe-{os.urandom(6).hex()}" for _ in range(3)], Stored().encode()
    revisions: dict[str, str] = {}

    def create(some: list[str]) -> None:
        revisions.update(ledger.swap("control", [Swap(key, body, None) for key in some]))

    yield _tried("write a ledger record", lambda: create(keys[:1]))
    yield _tried("write several ledger records at once", lambda: create(keys[1:]))
    if revisions:
        key, revision = next(iter(revisions.items()))
        yield _tried("delete a ledger record", lambda: ledger.swap("control", [Swap(key, None, revision)]))
    ledger.put("control", dict.fromkeys(keys))


def use_queue(enqueue: Callable[[list[str]], None]) -> Check:
    """Send a message that names no work, the way a sweep sends its own."""
    return _tried("send to the queue", lambda: enqueue([SyncRequest().message()]))


def read_pins(context: Context) -> tuple[list[Check], list[str]]:
    """Check that the pinned resources can be read, and return those that were found."""
    action = "read pinned resources"
    try:
        if not (ids := pins.located(context.cloud, context.policy)):
            return [], []
        seen = context.cloud.fetch(list(ids))
    except CloudError as error:
        return [stopped(action, error)], []
    refusals = [_failed(action, f"{row.code}: {row.message}", may_pass=row.retry) for row in seen.failures]
    return refusals[:1] or [Check(action, True)], [child.id for child in seen.children]


def list_filtered(context: Context) -> Iterator[tuple[Check, Child | None]]:
    """Check that each type that a pin's filter names can be listed, and yield its first match."""
    cloud, policy = context.cloud, context.policy
    for type in pins.filtered_types(cloud, policy):
        try:
            first = next((child for child in cloud.of_type(type) if policy.matching(child.id, child.tags)), None)
        except CloudError as error:
            yield stopped(f"list {type} for pins", error), None
        else:
            yield Check(f"list {type} for pins", True), first
