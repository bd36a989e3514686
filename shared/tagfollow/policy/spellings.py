"""A `[keys]` or `[values]` table, which maps each correct spelling to patterns for the wrong ones."""

from collections.abc import Mapping
from functools import lru_cache

from .patterns import Patterns

MAX_ENTRIES = 500  # every entry is checked against every other


class Spellings:
    def __init__(self, setting: str, entries: Mapping[str, Patterns]) -> None:
        if len(entries) > MAX_ENTRIES:
            raise ValueError(f"{setting}: it has {len(entries):,} entries and may have {MAX_ENTRIES}")
        self._entries = entries
        self.rights = lru_cache(4096)(self._rights)
        for right, wrong in entries.items():
            for text in (right, *(pattern for pattern in wrong.patterns if "*" not in pattern)):
                if others := [other for other in self.rights(text) if other != right]:
                    raise ValueError(f"{setting}: {text} belongs to both {right} and {others[0]}; case is ignored")

    def _rights(self, text: str) -> tuple[str, ...]:
        """Return the correct spelling of each entry that the text matches, by a pattern or by differing in case."""
        lower = text.lower()
        return tuple(right for right, wrong in self._entries.items() if lower == right.lower() or wrong.match(text))
