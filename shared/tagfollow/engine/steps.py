"""The resources that an operation covers, a batch at a time. Each batch is read only when it is asked for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.pace import batches
from tagfollow.cloud.protocol import Checkpoint, Detached, Observation, Selection
from tagfollow.errors import CloudError
from tagfollow.ledger.journal import Entry
from tagfollow.planning.options import PlanOptions
from tagfollow.policy.patterns import Patterns
from tagfollow.report import Failure

from . import operations, pins
from .context import Context
from .inheritance import inheriting
from .operations import Operation


class Step(NamedTuple):
    operation: Operation
    seen: Observation


Steps = Iterator[Step | Checkpoint | Detached]


def syncing(context: Context, options: PlanOptions, selection: Selection, cursor: str | None = None) -> Steps:
    """Yield each resource once, after everything that it takes tags from.

    The pinned resources go first, so that they are kept hourly even where the fleet takes several sweeps.
    """
    finder, dropped = pins.Finder(context.cloud, options.policy), pins.dropped(context.ledger, options.policy)
    operation, done = operations.sync(context.cloud, options, finder), set[str]()
    if selection.whole:
        pinned = dict.fromkeys((*finder.ids(), *filter(dropped.get, dropped)))
        if failures := finder.take_failures():
            yield Step(operation, Observation(context.now(), failures=failures))
        yield from _pinned(context, operation, pinned, done)
    for step in listed(context, options, operation, selection, cursor, done):
        if isinstance(step, Step) and not selection.whole:  # a run for some VMs keeps the pins on those VMs too
            vms = (vm.id for vm in step.seen.parents if not vm.leaving)
            yield from _pinned(context, operation, pins.possibly_pinned(vms, options.policy, dropped), done)
        yield step


def listed(
    context: Context,
    options: PlanOptions,
    operation: Operation,
    selection: Selection,
    cursor: str | None = None,
    done: Collection[str] = (),
) -> Steps:
    """Yield the followed resources in the selection, except those that are `done`."""
    inherit = inheriting(context.cloud, options.policy, lists=selection.whole)
    for found in context.cloud.survey(options.policy.roles, selection, cursor):
        yield Step(operation, inherit(_without(found, done))) if isinstance(found, Observation) else found


def _pinned(context: Context, operation: Operation, ids: Iterable[str], done: set[str]) -> Steps:
    """Yield these resources and add them to `done`. VMs and the like come first, then disks, then snapshots."""
    cloud = context.cloud
    groups: list[list[str]] = [[], [], []]
    for id in ids:
        is_snapshot, may_follow = cloud.supports_role(id, ["snapshot"]), cloud.supports_role(id, context.policy.roles)
        groups[2 if is_snapshot else 1 if may_follow else 0].append(id)
    for batch in (batch for group in groups for batch in batches(group, cloud.batch)):
        try:
            seen = _without(operation.read(batch), done)
        except CloudError as error:  # a pin that cannot be read does not stop the rest of the fleet
            seen = Observation(context.now(), failures=[Failure.of(id, error) for id in batch])
        done.update(child.id for child in seen.children)
        yield Step(operation, seen)


def _without(seen: Observation, ids: Collection[str]) -> Observation:
    return replace(seen, children=[child for child in seen.children if child.id not in ids]) if ids else seen


def undoing(
    context: Context,
    options: PlanOptions,
    selection: Selection,
    entries: Iterable[Entry],
    keys: Patterns,
    value: str | None = None,
) -> Steps:
    """Yield the resources whose journal entries wrote these keys. With a `value`, only its writes are undone."""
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
    """Yield these resources. With a selection, yield only those that now belong to its VMs."""
    if selection.roles or not selection.whole:
        chosen: set[str] = set()
        for found in context.cloud.survey(selection.roles or context.policy.roles, selection):
            if isinstance(found, Observation):
                chosen.update(child.id for child in found.children)
                yield Step(operation, replace(found, children=[]))  # for what was missing or could not be read
        ids = chosen.intersection(ids)
    yield from (Step(operation, operation.read(batch)) for batch in batches(sorted(ids), context.cloud.batch))
