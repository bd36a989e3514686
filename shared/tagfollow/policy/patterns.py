"""Patterns for keys and values, in which `*` is the only wildcard."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import lru_cache


def wildcard_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a case-sensitive test of whether a text matches any of the patterns."""
    exact = set(patterns)
    # Brackets make `?` and `[` literal. fnmatch's expressions match newlines, and never backtrack into an earlier `*`.
    wild = [re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", each))) for each in exact if "*" in each]
    return lambda text: text in exact or any(pattern.match(text) for pattern in wild)


class Patterns:
    """A policy's list of patterns. Matching ignores case."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self.literals = {pattern.lower() for pattern in self.patterns if "*" not in pattern}
        matches = wildcard_matcher(pattern.lower() for pattern in self.patterns)
        self.match: Callable[[str], bool] = lru_cache(4096)(lambda text: matches(text.lower()))

    def names(self, text: str) -> bool:
        """Return whether the text is listed in full, without a wildcard."""
        return text.lower() in self.literals


NONE = Patterns()
ALL = Patterns(["*"])


def has_pattern(key: str) -> bool:
    """Return whether a pattern can name exactly this key. `*` is always a wildcard, and cannot be escaped."""
    return "*" not in key
