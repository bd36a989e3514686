"""Patterns for keys and values: case is ignored, and `*` is the only wildcard."""

from collections.abc import Iterable
from functools import lru_cache


class Patterns:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self.literals = {pattern.lower() for pattern in self.patterns if "*" not in pattern}
        self._wild = [pattern.lower().split("*") for pattern in self.patterns if "*" in pattern]
        self.match = lru_cache(4096)(self._match)

    def names(self, text: str) -> bool:
        """Whether it is listed as it stands, without a wildcard."""
        return text.lower() in self.literals

    def _match(self, text: str) -> bool:
        text = text.lower()
        return text in self.literals or any(_fits(pieces, text) for pieces in self._wild)


NONE = Patterns()
ALL = Patterns(["*"])


def _fits(pieces: list[str], text: str) -> bool:
    """The leftmost place is always right for a middle piece, so nothing is tried twice."""
    first, *middle, last = pieces
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
