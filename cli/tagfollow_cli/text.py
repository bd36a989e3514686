"""Format tags, figures and tables as text. Nothing in a tag can move the cursor, colour a line or imitate layout."""

import json
from collections.abc import Container, Sequence
from decimal import Decimal
from itertools import starmap

import click

from tagfollow.policy.key_classes import masked


def plain(text: str) -> str:
    """Return the text with every unprintable character escaped."""
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def shown(value: str | None) -> str:
    """Return a key or value for display, in quotes if it is empty or begins or ends with a space."""
    if value is None:
        return "(none)"
    return plain(value) if value and value == value.strip() else f'"{plain(value)}"'


def shown_value(key: str | None, value: str | None) -> str:
    """Return a tag's value for display, masked if it is a secret."""
    return shown(masked(key, value))


def listed(names: Sequence[str], most: int) -> str:
    """Return the first `most` names, and say how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def size_text(gib: int) -> str:
    if gib < 1024:
        return f"{gib:,} GiB"
    return f"{gib / 1024:.1f} TiB" if gib < 10 * 1024 else f"{gib / 1024:,.0f} TiB"


def percent(part: int | Decimal, whole: int | Decimal) -> str:
    """Return the nearest whole percentage, except that only none is 0% and only all is 100%.

    Return an empty string where a percentage has no meaning: the whole is zero, or credits put the part outside it.
    """
    if whole <= 0 or not 0 <= part <= whole:
        return ""
    nearest = int((200 * part + whole) // (2 * whole))  # A half rounds up.
    if 0 < part < whole and nearest in (0, 100):
        return "<1%" if nearest == 0 else ">99%"
    return f"{nearest}%"


def aligned(rows: Sequence[Sequence[str]], *, right: Container[int] = (), gap: int = 2) -> list[str]:
    """Return the rows as lines with aligned columns. Those numbered in `right` are aligned to the right.

    rich measures each cell as a terminal draws it, so wide and combining characters line up. Its `Table` is not used,
    because it is far too slow for a row per VM, and it fits cells to a width by wrapping or cutting them.
    """
    from rich.cells import cell_len  # Commands that print no table should not pay for this import.

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in right else cell + padding

    return [(" " * gap).join(starmap(padded, enumerate(row))).rstrip(" ") for row in rows]


def say(message: str) -> None:
    """Print progress or a note to stderr, so that stdout holds only the result."""
    click.echo(plain(message), err=True)
