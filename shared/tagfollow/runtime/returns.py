"""Whether a message comes back, and when. The table in docs/architecture.md, under Events, has the reasons."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.errors import CloudError
from tagfollow.model import Parent
from tagfollow.report import Failure

from .look import Look
from .requests import Delivery, SyncRequest, fingerprints

YOUNG_SECONDS = 300  # how long a cloud may keep a new resource from its reads
MIN_STEP = 30
STEADY_WAITS = 4  # after these, each wait is twice as long as the last
MAX_WAITS = 12  # over an hour in all, and short of the 16 at which Lambda cuts a chain
MAX_DELAY = 900  # SQS allows no more
NEVER_SETTLED = CloudError("never-settled", f"It is still unsettled after {MAX_WAITS} waits.", "transient")


class Return(NamedTuple):
    """A wait is a new message, and so uses up no delivery. A retry is the same message, delivered again."""

    successor: SyncRequest | None = None  # None for a retry
    delay: int = 0


RETRY = Return()


def return_of(delivery: Delivery, look: Look) -> Return | None:
    request = delivery.request
    if not look.failed.isdisjoint(request.resources):
        return RETRY
    unsettled = look.unsettled.intersection(request.resources)
    if request.waits >= MAX_WAITS:
        look.report.failures += [Failure.of(id, NEVER_SETTLED) for id in sorted(unsettled)]
        return RETRY if unsettled else None

    if _may_have_written_from_an_old_read(request, look):
        request = replace(request, doubted=look.seen.began)
    delays = _until_reads_can_be_trusted(request, look)
    if unsettled or _awaits_a_resource(delivery, look):
        delays.append(_step(look) * 2 ** max(request.waits + 1 - STEADY_WAITS, 0))
    if not delays:
        return None
    # Its needs have been met, and release 1.0 refuses a message that names a role which it does not know.
    successor = replace(request, waits=request.waits + 1, needs=())
    return Return(successor, min(max(math.ceil(min(delays)), 1), MAX_DELAY))


def _step(look: Look) -> float:
    """Most reads catch up well within the settle time, so it pays to look halfway."""
    return max(look.context.settle / 2, MIN_STEP)


def _may_have_written_from_an_old_read(request: SyncRequest, look: Look) -> bool:
    """A child that was just attached has no record to tell of a retag that its VM's read does not show yet."""
    return not look.rewritten.isdisjoint(request.resources) or not look.written.isdisjoint(request.expects)


def _until_reads_can_be_trusted(request: SyncRequest, look: Look) -> list[float]:
    """The seconds to each look that is still due, for the event's change to be sure to have been seen."""
    settle, began = look.context.settle, look.seen.began
    if not (request.resources and settle) or look.report.dry_run:
        return []
    is_shown, is_written = _shows_its_tags(request, look), look.written.issuperset(request.resources)
    # Tags that match prove nothing alone: the read may be from before they were changed and changed back.
    is_proved = is_shown and is_written
    has_tags_to_compare = bool(request.present or request.absent)
    seems_done = is_shown if has_tags_to_compare else is_written
    due = [request.doubted + _step(look), request.doubted + settle]
    due += [] if is_proved else [request.time + settle]
    due += [] if seems_done else [request.time + min(_step(look), settle)]
    return [moment - look.context.now() for moment in due if moment > began]


def _shows_its_tags(request: SyncRequest, look: Look) -> bool:
    read = [fingerprints(parent.tags) for parent in _parents(request, look)]
    can_tell = bool(read and (request.present or request.absent))
    return can_tell and all(tags.issuperset(request.present) and tags.isdisjoint(request.absent) for tags in read)


def _awaits_a_resource(delivery: Delivery, look: Look) -> bool:
    """Whether something may be too new to be seen. Once the event is old, what is missing is gone."""
    request, seen = delivery.request, look.seen
    young_since = seen.began - max(YOUNG_SECONDS, look.context.settle)
    if request.time < young_since or not request.resources:
        return False
    parents = _parents(request, look)
    attached = {id for parent in parents for id in (*parent.disks, *parent.interfaces)}
    if not attached.union(request.resources).isdisjoint(seen.missing):
        return True
    misses_an_attachment = not attached.union(c.id for c in seen.children if c.links).issuperset(request.expects)
    if request.early:
        return misses_an_attachment or not request.expects
    has_a_bare_vm = any(parent.created > young_since and not (parent.tags and parent.disks) for parent in parents)
    is_first_look = delivery.attempt == 1 and not request.waits
    return is_first_look and (has_a_bare_vm or misses_an_attachment)


def _parents(request: SyncRequest, look: Look) -> list[Parent]:
    return [parent for parent in look.seen.parents if parent.id in request.resources and not parent.leaving]
