"""Reading saved events from files and folders: alone, in lists, or in the envelope of a queue or a log."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tagfollow.documents import json_values, message_value, read_file, read_stream
from tagfollow.errors import BadInput
from tagfollow.runtime.requests import SyncRequest, own_request
from tagfollow_cli import clouds

MAX_BYTES = 64 * 1024 * 1024
MAX_VALUES = 10_000_000
MAX_EVENTS = 250_000
MAX_ENVELOPES = 8
# An SQS batch or a CloudTrail log file, `aws sqs receive-message`, `aws cloudtrail lookup-events`, the activity
# log's REST API, its diagnostic export, and the dead letters of an Event Grid namespace and of Lambda.
_ENVELOPES = ("Records", "Messages", "Events", "value", "records", "event", "requestPayload")
# Fields with an event as text: from SQS (in Lambda and in the CLI), `lookup-events` and `az storage message peek`.
_BODIES = ("body", "Body", "CloudTrailEvent", "content")
_END = object()


class Event(NamedTuple):
    cloud: str
    request: SyncRequest


def read_events(names: Iterable[str]) -> list[Event]:
    return [event for name in names for file in _files(name) for event in _read(file)]


def _files(name: str) -> list[str]:
    if name == "-" or not Path(name).is_dir():
        return [name]
    paths = (path for path in Path(name).rglob("*") if path.is_file())
    files = sorted(str(p) for p in paths if not any(part.startswith(".") for part in p.relative_to(name).parts))
    if not files:
        raise BadInput(f"{name}: the folder holds no files")
    return files


def _read(file: str) -> list[Event]:
    name = "standard input" if file == "-" else file
    text = read_stream(sys.stdin.buffer, name, MAX_BYTES) if file == "-" else read_file(file, MAX_BYTES)
    try:
        found = (event for value in json_values(text, MAX_VALUES) for event in _unwrap(value, MAX_ENVELOPES))
        events = list(_parse_each(found))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    if not events:
        raise BadInput(f"{name}: holds no event")
    return events


def _parse_each(events: Iterable[Any]) -> Iterator[Event]:
    """Parse the events one at a time, so that a file's messages are never all unpacked at once."""
    for number, (event, following) in enumerate(pairwise(chain(events, [_END])), 1):
        if number > MAX_EVENTS:
            raise BadInput(f"holds more than the limit of {MAX_EVENTS:,} events; split it")
        try:
            yield _parse(event)
        except BadInput as error:
            is_alone = number == 1 and following is _END
            raise BadInput(str(error) if is_alone else f"event {number}: {error}") from None


def _unwrap(value: Any, room: int) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _unwrap(item, room)
        return
    if isinstance(value, dict):
        inner = [value[key] for key in _ENVELOPES if isinstance(value.get(key), dict | list)]
        inner += [message_value(value[key]) for key in _BODIES if isinstance(value.get(key), str)]
        if inner and not room:
            raise BadInput(f"has more than {MAX_ENVELOPES} envelopes around an event")
        if inner:
            yield from _unwrap(inner, room - 1)
            return
    yield value


def _parse(event: Any) -> Event:
    if request := own_request(event):
        home = clouds.of_home(request.home)
        if not home.owns_home(request.home):
            raise BadInput('its `scope` must name a region or a subscription\'s id, as in "scope": "eu-west-1"')
        return Event(home.name, request)
    if cloud := clouds.of_event(event):
        return Event(cloud.name, cloud.parse_event(event))
    raise BadInput("it is not an event of EventBridge, CloudTrail, Event Grid or the Azure activity log")
