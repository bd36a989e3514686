"""The values of `[tags.ROLE]`, which may hold {tag:KEY}, {vm}, {device} and {role}. A doubled brace is literal."""

import re

from tagfollow.model import Link, Tags

_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


def check(template: str) -> None:
    for piece in _PIECE.finditer(template):
        name = (piece[1] or "").lower()
        known = name in ("vm", "device", "role") or (name.startswith("tag:") and name != "tag:")
        if not known and piece[0] not in ("{{", "}}"):
            raise ValueError(
                f"{piece[0]} is not a placeholder; use {{tag:KEY}}, {{vm}}, {{device}} or {{role}}, or double a brace"
            )


def keys_in(template: str) -> list[str]:
    """Return the keys of the VM's tags that the template reads."""
    names = (piece[1] or "" for piece in _PIECE.finditer(template))
    return [name[len("tag:") :] for name in names if name.lower().startswith("tag:")]


def render(template: str, link: Link) -> str | None:
    """Fill in the template. Return None if it uses a tag, VM name or device that does not exist."""

    def fill(piece: re.Match[str]) -> str:
        if piece[1] is None:
            return piece[0][0]
        plain = {"vm": link.parent.name, "device": link.device, "role": link.role}.get(piece[1].lower())
        value = look_up(link.parent.tags, piece[1][len("tag:") :]) if plain is None else plain
        if value is None or plain == "":
            raise KeyError(piece[1])
        return value

    try:
        return _PIECE.sub(fill, template)
    except KeyError:
        return None


def look_up(tags: Tags, name: str) -> str | None:
    """Return a tag's value, ignoring the key's case. If AWS has the key in several cases, the exact one wins."""
    if name in tags:
        return tags[name]
    name = name.lower()
    return min(((key, value) for key, value in tags.items() if key.lower() == name), default=(name, None))[1]
