"""The resources that an operation covers, a batch at a time. Each batch is read only when it is asked for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.pace import batches
from tagfollow.cloud.protocol import Checkpoint, Detached, Observation, Selection
from tagfollow.ledger.journal import Entry
from tagfollow.planning.options import PlanOptions
from tagfollow.policy.patterns import Patterns

from . import operations, pins
from .context import Context
from .inheritance import inheriting
from .operations import Operation


class Step(NamedTuple):
    operation: Operation
    seen: Observation


Steps = Iterator[Step | Checkpoint | Detached]


def following(context: Context, options: PlanOptions, selection: Selection, cursor: str | None = None) -> Steps:
    """Pins go first, so that they are kept hourly even where the fleet takes several sweeps."""
    options = options.following(selection.roles)
    pins_to_be: operations.PinsToBe = {}
    if selection.whole:
        yield from _pinning(context, options, pins_to_be)
    yield from children(context, options, selection, cursor, pins_to_be)


def _pinning(context: Context, options: PlanOptions, pins_to_be: operations.PinsToBe) -> Steps:
    finder, dropped = pins.Finder(context.cloud, options.policy), pins.dropped(context.ledger, options.policy)
    operation = operations.pin(context.cloud, options, finder, pins_to_be)
    ids = dict.fromkeys((*finder.ids(), *filter(dropped.get, dropped)))
    if failures := finder.take_failures():
        yield Step(operation, Observation(context.now(), failures=failures))
    yield from _by_id(context, operation, ids)


def children(
    context: Context,
    options: PlanOptions,
    selection: Selection,
    cursor: str | None = None,
    pins_to_be: operations.PinsToBe | None = None,
) -> Steps:
    cloud, follow = context.cloud, operations.follow(context.cloud, options, pins_to_be)
    inherit = inheriting(cloud, options.policy, lists=selection.whole)
    for found in cloud.survey(options.policy.roles, selection, cursor):
        yield Step(follow, inherit(found)) if isinstance(found, Observation) else found


def undoing(
    context: Context,
    options: PlanOptions,
    selection: Selection,
    entries: Iterable[Entry],
    keys: Patterns,
    value: str | None = None,
) -> Steps:
    """With a `value`, only the writes of that value are taken back."""
    by_resource = defaultdict(list)
    for entry in entries:
        if lines := tuple(line for line in entry.lines if any(map(keys.match, (line.key, *line.moved_to)))):
            by_resource[entry.resource].append(replace(entry, lines=lines))
    chosen = {id: kept for id, own in by_resource.items() if (kept := own if value is None else _writing(value, own))}
    return _selected(context, operations.undo(context.cloud, options, chosen), chosen, selection)


def _writing(value: str, entries: list[Entry]) -> list[Entry]:
    """Keep the lines that wrote the value, and the removals of the spellings from which it moved."""
    written = {line.key for entry in entries for line in entry.lines if line.after == value}
    kept = []
    for entry in entries:
        if lines := tuple(line for line in entry.lines if line.after == value or written.intersection(line.moved_to)):
            kept.append(replace(entry, lines=lines))
    return kept


def releasing(context: Context, options: PlanOptions, selection: Selection) -> Steps:
    recorded = [row.key for row in context.ledger.scan("child")]
    return _selected(context, operations.release(context.cloud, options), recorded, selection)


def _selected(context: Context, operation: Operation, ids: Collection[str], selection: Selection) -> Steps:
    """With a selection, only those of `ids` that are now children of its VMs."""
    if selection.roles or not selection.whole:
        chosen: set[str] = set()
        for found in context.cloud.survey(selection.roles or context.policy.roles, selection):
            if isinstance(found, Observation):
                chosen.update(child.id for child in found.children)
                yield Step(operation, replace(found, children=[]))  # for what was missing or could not be read
        ids = chosen.intersection(ids)
    yield from _by_id(context, operation, sorted(ids))


def _by_id(context: Context, operation: Operation, ids: Iterable[str]) -> Steps:
    return (Step(operation, operation.read(batch)) for batch in batches(ids, context.cloud.batch))
