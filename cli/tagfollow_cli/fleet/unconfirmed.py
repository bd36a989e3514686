"""Which of the journal's unanswered changes were made. A run that is killed leaves a whole batch of them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tagfollow.batches import batches
from tagfollow.engine.context import Context
from tagfollow.errors import CloudError
from tagfollow.ledger.journal import Entry, Line
from tagfollow.ledger.records import Record
from tagfollow.ledger.store import Ledger, decode
from tagfollow.model import Child, TagRules


def confirmed_by_reading(context: Context, entries: Iterable[Entry]) -> Iterator[Entry]:
    """The entries, with each `sent` change marked `done` if its value was seen in place afterwards."""
    doubtful = []
    for entry in entries:
        if any(line.state == "sent" for line in entry.lines):
            doubtful.append(entry)
        else:
            yield entry
    for batch in batches(doubtful, 200):
        try:
            yield from _confirmed(context, batch)
        except CloudError:  # whoever may read only the ledger still gets the list, with these unconfirmed
            yield from batch


def _confirmed(context: Context, entries: list[Entry]) -> list[Entry]:
    children = {child.id: child for child in context.cloud.fetch({entry.resource for entry in entries}).children}
    histories = _histories(context.ledger, list(children))
    checked = []
    for entry in entries:
        child = children.get(entry.resource)
        if child and child.identity == entry.identity:
            later = [other for other in histories.get(child.id, ()) if other.time > entry.time]
            entry = replace(
                entry, lines=tuple(_checked(line, later, child, context.cloud.rules) for line in entry.lines)
            )
        checked.append(entry)
    return checked


def _histories(ledger: Ledger, ids: list[str]) -> dict[str, list[Entry]]:
    """Each resource's newest entries, oldest first."""
    keys = {id: decode(row, Record).history for id, row in ledger.get("child", ids).items()}
    rows = ledger.get("journal", [key for history in keys.values() for key in history])
    return {id: [decode(rows[key], Entry) for key in history if key in rows] for id, history in keys.items()}


def _checked(line: Line, later: list[Entry], child: Child, rules: TagRules) -> Line:
    """If a later run wrote the key, what that run found counts, and not what stands today."""
    folded = rules.fold(line.key)
    found = (other.before for entry in later for other in entry.lines if rules.fold(other.key) == folded)
    _, today = child.held(rules).get(folded, (line.key, None))
    return replace(line, state="done") if line.state == "sent" and next(found, today) == line.after else line
