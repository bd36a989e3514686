"""Commands and policy lines that resolve a conflict or retire a key. They have no wildcards, so affect no other key."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tagfollow.cloud.pace import batches
from tagfollow.policy.patterns import has_pattern
from tagfollow.text import count, toml_string
from tagfollow_cli.text import shown

BY_HAND = "a pattern cannot name a key that contains *, so edit that tag by hand"
LINE_WIDTH = 80


class Fix(NamedTuple):
    lead: str  # "to take it over"
    language: str  # "sh" or "toml"
    lines: tuple[str, ...]  # printable, and ready to paste


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_shell_word, words))


def take_over(key: str, apply: Sequence[str], conflicting: Collection[str]) -> Fix:
    """Return the command that takes a key over, built on `apply` if given. `conflicting` is every key in conflict."""
    lead = "to take it over"
    if twins := sorted(other for other in conflicting if other != key and other.lower() == key.lower()):
        lead += f" (and {', '.join(map(shown, twins))}, since patterns ignore case)"
    if not apply:
        lead += ", give this to tagfollow plan or apply"
    return Fix(lead, "sh", (shell_line([*apply, "--take-over", key]),))


def accept(key: str, resources: Sequence[str], most: int | None) -> Fix:
    listed = list(map(toml_string, resources[:most]))
    lead = "to accept it, add this to the end of the policy"
    if left_out := len(resources) - len(listed):
        lead += f" ({count(left_out, 'more resource')} left out; --format table --verbose lists all)"
    per_line = max(1, LINE_WIDTH // max(len(f"{name}, ") for name in listed))
    rows = [", ".join(row) for row in batches(listed, per_line)]
    array = [f"resources = [{rows[0]}]"] if len(rows) == 1 else ["resources = [", *(f"  {row}," for row in rows), "]"]
    return Fix(lead, "toml", ("[[accept]]", *array, f"keys = [{toml_string(key)}]", 'reason = "TODO: say why"'))


def retire_line(keys: Iterable[str]) -> str:
    return f"retire = [{', '.join(toml_string(key) for key in keys if has_pattern(key))}]"


def _shell_word(word: str) -> str:
    """Quote a word for the shell. Unprintable characters become byte escapes, which bash and zsh understand."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        c if c.isprintable() and c not in "'\\!" else "".join(f"\\x{b:02x}" for b in c.encode(errors="surrogatepass"))
        for c in word
    )
    return f"$'{''.join(spelled)}'"
