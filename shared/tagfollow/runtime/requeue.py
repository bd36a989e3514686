"""Decides whether a message is requeued, and with what delay. docs/architecture.md has the reasons."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.engine.context import Context
from tagfollow.errors import CloudError
from tagfollow.model import Parent
from tagfollow.report import Failure

from .batch_result import BatchResult
from .requests import Delivery, SyncRequest, fingerprints

YOUNG_SECONDS = 300  # how long a cloud may keep a new resource from its reads
MIN_STEP = 30
STEADY_WAITS = 4  # after these, each wait is twice as long as the last
MAX_WAITS = 12  # over an hour in all, and short of the 16 at which Lambda cuts a chain
MAX_DELAY = 900  # SQS allows no more
NEVER_SETTLED = CloudError("never-settled", f"It is still unsettled after {MAX_WAITS} waits.", "transient")


class Requeue(NamedTuple):
    """A wait sends a new message, and so uses up no delivery. A retry has the same message delivered again."""

    request: SyncRequest | None = None  # None for a retry
    delay: int = 0


RETRY = Requeue()


def requeue_for(delivery: Delivery, result: BatchResult) -> Requeue | None:
    request = delivery.request
    if not result.failed.isdisjoint(request.resources):
        return RETRY
    unsettled = result.unsettled.intersection(request.resources)
    if request.waits >= MAX_WAITS:
        result.report.failures += [Failure.of(id, NEVER_SETTLED) for id in sorted(unsettled)]
        return RETRY if unsettled else None

    if _may_have_written_from_an_old_read(request, result):
        request = replace(request, doubted=result.seen.began)
    delays = _until_reads_can_be_trusted(request, result)
    if unsettled or _awaits_a_resource(delivery, result):
        delays.append(_step(result) * 2 ** max(request.waits + 1 - STEADY_WAITS, 0))
    if not delays:
        return None
    return _after(min(delays), request)


def until_settled(context: Context, request: SyncRequest) -> Requeue | None:
    """Delay a retagged group's message until reads show the change, so that its resources are surveyed only once."""
    remaining = min(request.time - context.now(), 0) + context.settle
    return _after(remaining, request) if remaining > 0 and request.waits < MAX_WAITS else None


def _after(seconds: float, request: SyncRequest) -> Requeue:
    return Requeue(replace(request, waits=request.waits + 1), min(max(math.ceil(seconds), 1), MAX_DELAY))


def _step(result: BatchResult) -> float:
    """Most reads catch up well within the settle time, so it pays to read again halfway."""
    return max(result.context.settle / 2, MIN_STEP)


def _may_have_written_from_an_old_read(request: SyncRequest, result: BatchResult) -> bool:
    """A disk that was just attached has no record to reveal a retag that the read of its VM does not show yet."""
    return not result.rewritten.isdisjoint(request.resources) or not result.written.isdisjoint(request.expects)


def _until_reads_can_be_trusted(request: SyncRequest, result: BatchResult) -> list[float]:
    """Return the delays after which to read again, in case this read did not show the event's change yet."""
    settle, began = result.context.settle, result.seen.began
    if not (request.resources and settle) or result.report.dry_run:
        return []
    is_shown, is_written = _shows_its_tags(request, result), result.written.issuperset(request.resources)
    # Tags that match prove nothing alone: the read may be from before they were changed and changed back.
    is_proved = is_shown and is_written
    has_tags_to_compare = bool(request.present or request.absent)
    seems_done = is_shown if has_tags_to_compare else is_written
    due = [request.doubted + _step(result), request.doubted + settle]
    due += [] if is_proved else [request.time + settle]
    due += [] if seems_done else [request.time + min(_step(result), settle)]
    return [moment - result.context.now() for moment in due if moment > began]


def _shows_its_tags(request: SyncRequest, result: BatchResult) -> bool:
    read = [fingerprints(parent.tags) for parent in _parents(request, result)]
    can_tell = bool(read and (request.present or request.absent))
    return can_tell and all(tags.issuperset(request.present) and tags.isdisjoint(request.absent) for tags in read)


def _awaits_a_resource(delivery: Delivery, result: BatchResult) -> bool:
    """Return whether something may be too new to be seen. Once the event is old, what is missing is gone."""
    request, seen = delivery.request, result.seen
    young_since = seen.began - max(YOUNG_SECONDS, result.context.settle)
    if request.time < young_since or not request.resources:
        return False
    parents = _parents(request, result)
    attached = {id for parent in parents for id in (*parent.disks, *parent.interfaces)}
    if not attached.union(request.resources).isdisjoint(seen.missing):
        return True
    misses_an_attachment = not attached.union(c.id for c in seen.children if c.links).issuperset(request.expects)
    if request.early:
        return misses_an_attachment or not request.expects
    has_a_bare_vm = any(parent.created > young_since and not (parent.tags and parent.disks) for parent in parents)
    is_first_try = delivery.attempt == 1 and not request.waits
    return is_first_try and (has_a_bare_vm or misses_an_attachment)


def _parents(request: SyncRequest, result: BatchResult) -> list[Parent]:
    return [parent for parent in result.seen.parents if parent.id in request.resources and not parent.leaving]
