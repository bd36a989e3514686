"""Tag text on a terminal. It stays text: nothing in it can move the cursor, colour a line or pass for layout."""

import json

import click

from tagfollow.policy.key_classes import masked
from tagfollow.text import count as count


def plain(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def shown(value: str | None) -> str:
    """A key or value, in quotes where it would otherwise be hard to see."""
    if value is None:
        return "(none)"
    return plain(value) if value and value == value.strip() else f'"{plain(value)}"'


def shown_value(key: str | None, value: str | None) -> str:
    """Return a tag's value for people to read. A secret's is masked."""
    return shown(masked(key, value))


def say(message: str) -> None:
    """Progress and notes go to stderr, so that stdout is the result alone."""
    click.echo(plain(message), err=True)
