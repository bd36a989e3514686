"""Resuming a survey. No cloud guarantees an order or a lasting page token, so the cursor is the last id by sort."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from .protocol import Checkpoint

T = TypeVar("T")


class Stage(NamedTuple):
    """One of the lists that a survey reads. Stages run in the order of their numbers, which must have one digit."""

    number: int
    cursor: str | None  # None if the survey will not be resumed

    @property
    def is_over(self) -> bool:
        return (self.cursor or "") >= str(self.number + 1)

    def is_done(self, id: str) -> bool:
        return bool(self.cursor) and self.checkpoint(id).cursor <= str(self.cursor)

    def checkpoint(self, id: str) -> Checkpoint:
        return Checkpoint(f"{self.number} {id}")

    def checkpoints(self, last_id: str) -> list[Checkpoint]:
        """Return a checkpoint after this id, or none if that would not advance the cursor."""
        return [] if self.cursor is None or self.is_done(last_id) else [self.checkpoint(last_id)]

    def in_order(self, items: Iterable[T], shape: type[T], id_of: Callable[[T], str]) -> Iterator[T]:
        """Yield the items, sorted by id if the survey can be resumed. They are packed meanwhile to save memory."""
        if self.cursor is None:
            yield from items
            return
        packed, decoder = {id_of(item): msgspec.msgpack.encode(item) for item in items}, msgspec.msgpack.Decoder(shape)
        for id in sorted(packed):
            yield decoder.decode(packed.pop(id))
