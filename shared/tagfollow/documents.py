"""Reading text and JSON from a file or a queue, with limits on size and depth."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from .errors import BadInput

MAX_DEPTH = 100
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
# A byte limit does not bound memory: `[]` grows 40-fold when parsed. Each key or value takes up to about 100 bytes.
MAX_VALUES = 5_000_000
MAX_DOCUMENTS = 250_000
MAX_MESSAGE = 2 * 1024 * 1024  # twice what any queue carries
_SPACE = re.compile(r"\s*")


def read_file(path: str | Path, limit: int) -> str:
    try:
        with open(path, "rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    """Read text in UTF-8, with or without a BOM, or in UTF-16."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise BadInput(f"{name}: is larger than the limit of {limit // 1024:,} KiB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise BadInput(f"{name}: byte {error.start} is not UTF-8 or UTF-16 text; save it as UTF-8") from None


def json_values(text: str, max_values: int = MAX_VALUES) -> Iterator[Any]:
    """Yield each document in the text, which may be JSON, JSON Lines or concatenated JSON."""
    if sum(map(text.count, "[{:,")) > max_values:  # one of these precedes each key and value
        raise BadInput(f"has more than {max_values:,} brackets, colons and commas, which is the limit")
    decoder, position, documents = json.JSONDecoder(), 0, 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        if (documents := documents + 1) > MAX_DOCUMENTS:
            raise BadInput(f"holds more than the limit of {MAX_DOCUMENTS:,} JSON documents")
        try:
            value, position = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise BadInput(TOO_DEEP) from None
        except ValueError as error:
            raise BadInput(f"is not JSON: {error}") from None
        check_depth(value)
        yield value


def message_value(body: str) -> Any:
    """Return the one event in a queue message. Event Grid has sent both plain and base64 messages."""
    if len(body) > MAX_MESSAGE:
        raise BadInput(f"holds a message larger than the limit of {MAX_MESSAGE // 1024:,} KiB")
    with suppress(ValueError):
        body = base64.b64decode(body, validate=True).decode()
    match list(islice(json_values(body), 2)):
        case [[event]] | [event]:
            return event
    raise BadInput("does not hold exactly one event")


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = [item for item in level if isinstance(item, (dict, list))]
        if not nests:
            return
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    raise BadInput(TOO_DEEP)


def dig(value: Any, *path: str) -> list[Any]:
    """Return every value at `path`, looking into each item of any list on the way."""
    if isinstance(value, list):
        return [found for item in value for found in dig(item, *path)]
    if not path:
        return [] if value is None else [value]
    return dig(value.get(path[0]), *path[1:]) if isinstance(value, dict) else []
