"""What to paste to settle a conflict or retire a key. No pattern in it has a wildcard, so none reaches other keys."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tagfollow.batches import batches
from tagfollow.text import toml_string
from tagfollow_cli.text import count, shown

BY_HAND = "no pattern can name a key that holds *, so edit that tag by hand"
LINE_WIDTH = 80


class WayOut(NamedTuple):
    lead: str  # "to take it over"
    language: str  # "sh" or "toml"
    lines: tuple[str, ...]  # printable, and right as they stand


def has_pattern(key: str) -> bool:
    """`*` is always a wildcard, and has no escape."""
    return "*" not in key


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_shell_word, words))


def take_over(key: str, apply: Sequence[str], conflicting: Collection[str]) -> WayOut:
    """`apply` is the command for the same scope, where there is one. `conflicting` are all the keys in conflict."""
    lead = "to take it over"
    if twins := sorted(other for other in conflicting if other != key and other.lower() == key.lower()):
        lead += f" (and {', '.join(map(shown, twins))}, since patterns ignore case)"
    if not apply:
        lead += ", give this to tagfollow plan or apply"
    return WayOut(lead, "sh", (shell_line([*apply, "--take-over", key]),))


def accept(key: str, resources: Sequence[str], most: int | None) -> WayOut:
    listed = list(map(toml_string, resources[:most]))
    lead = "to accept it, add this to the end of the policy"
    if left_out := len(resources) - len(listed):
        lead += f" ({count(left_out, 'more resource')} left out; --format table --verbose lists all)"
    per_line = max(1, LINE_WIDTH // max(len(f"{name}, ") for name in listed))
    rows = [", ".join(row) for row in batches(listed, per_line)]
    array = [f"resources = [{rows[0]}]"] if len(rows) == 1 else ["resources = [", *(f"  {row}," for row in rows), "]"]
    return WayOut(lead, "toml", ("[[accept]]", *array, f"keys = [{toml_string(key)}]", 'reason = "TODO: say why"'))


def retire_line(keys: Iterable[str]) -> str:
    return f"retire = [{', '.join(toml_string(key) for key in keys if has_pattern(key))}]"


def _shell_word(word: str) -> str:
    """What a terminal would not show is spelled in bytes, which bash and zsh read back as the same text."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        c if c.isprintable() and c not in "'\\!" else "".join(f"\\x{b:02x}" for b in c.encode(errors="surrogatepass"))
        for c in word
    )
    return f"$'{''.join(spelled)}'"
