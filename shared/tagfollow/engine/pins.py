"""Finds the pinned resources, and keeps the ledger's index of them."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from tagfollow.cloud.protocol import Cloud, Observation
from tagfollow.errors import CloudError
from tagfollow.ledger.records import Record
from tagfollow.ledger.store import Ledger, Stored, Swap, decode
from tagfollow.model import Child
from tagfollow.policy.model import Policy, pin_id
from tagfollow.policy.pin_forms import type_of
from tagfollow.report import Failure

NOT_FOUND = "pin-not-found"
_NOT_FOUND = "This pinned resource does not exist. Correct the pin; an EC2 resource elsewhere needs its whole ARN."
_NOT_LISTED = "It matches a pin's filter, but no list of its type has shown it, so its id's letter case is not known."


def located(cloud: Cloud, policy: Policy) -> dict[str, str]:
    """Return the named resources that belong in this place, by id, each with the name that the policy gives it."""
    return {pin_id(name): name for pin in policy.pin for name in pin.resources or () if cloud.owns_pin(name)}


def filtered_types(cloud: Cloud, policy: Policy) -> list[str]:
    return [type for type in policy.filters if cloud.has_type(type)]


class Finder:
    """Finds the pinned resources for one run.

    A list only says which resources to read. Whether one matches is judged from its own tags, read by id, so a list
    that fails or leaves it out removes nothing from it.
    """

    def __init__(self, cloud: Cloud, policy: Policy) -> None:
        self._cloud, self._policy = cloud, policy
        self._listed: dict[str, dict[str, str]] = {}  # by type: each match's id, with its spelling
        self._failures: list[Failure] = []  # of lists

    def ids(self) -> list[str]:
        """Return the resources that pins name, and those that a list shows to match a filter."""
        matched = (id for type in filtered_types(self._cloud, self._policy) for id in self._matches(type))
        return [*located(self._cloud, self._policy), *matched]

    def completed(self, seen: Observation) -> Observation:
        """Give each pinned resource its id's spelling, and turn a named one that is missing into a failure."""
        names, missing = located(self._cloud, self._policy), seen.missing
        seen.children = [self._spelled(child, names.get(child.id)) for child in seen.children]
        seen.failures += [Failure(names[id], None, NOT_FOUND, _NOT_FOUND) for id in missing if id in names]
        seen.gone = [id for id in missing if id not in names and self._policy.filters_on(id)]
        seen.missing = [id for id in missing if id not in names and not self._policy.filters_on(id)]
        seen.failures += self.take_failures()
        return seen

    def take_failures(self) -> list[Failure]:
        failures, self._failures = self._failures, []
        return failures

    def _spelled(self, child: Child, name: str | None) -> Child:
        """A write in another letter case can rename a resource, and a read of its tags does not show the right one."""
        if name or child.spelling != child.id or child.role or not self._policy.matching(child.id, child.tags):
            return child.spelled(name or "")
        listed = self._matches(type_of(child.id)).get(child.id)
        return child.spelled(listed) if listed else replace(child, skip=_NOT_LISTED, read_only=True)

    def _matches(self, type: str) -> dict[str, str]:
        if type not in self._listed:
            found = self._listed[type] = {}
            try:
                for child in self._cloud.of_type(type):
                    if self._policy.matching(child.id, child.tags):
                        found[child.id] = child.spelling
            except CloudError as error:
                message = f"Resources that a pin's filter matches may have been missed. {error.message}"
                self._failures.append(Failure(type, None, error.code, message, retry=error.retry))
        return self._listed[type]


def remember(ledger: Ledger, records: dict[str, Record]) -> None:
    """Index the resources that hold a pin. Once the pin is dropped, only this index says where its tags are."""
    if ids := [id for id, record in records.items() if _holds_pin(record)]:
        ledger.put("pin", dict.fromkeys(ids, Stored().encode()))


def dropped(ledger: Ledger, policy: Policy) -> dict[str, bool]:
    """Return the indexed resources that no pin names, and for each whether a pin's tag may still be on it."""
    ids = [row.key for row in ledger.scan("pin") if row.key not in policy.pinned]
    rows = ledger.get("child", ids)
    return {id: id in rows and _holds_pin(decode(rows[id], Record)) for id in ids}


def possibly_pinned(ids: Iterable[str], policy: Policy, indexed: Collection[str]) -> list[str]:
    """Return those of these resources that a pin names, that a filter may match, or that are in the index."""
    return sorted(id for id in ids if id in policy.pinned or id in indexed or policy.filters_on(id))


def prune(cloud: Cloud, ledger: Ledger, policy: Policy, unseen: Collection[str], matched: Collection[str]) -> None:
    """Remove from the index the resources that hold no pin any more, and the `unseen` ones that a read shows gone.

    One that a filter has `matched` stays, since a worker may be about to claim its tag. The record of a resource that
    still exists stays too, since `undo` needs its spelling.
    """
    indexed = dropped(ledger, policy).items()
    doubtful = [id for id, _ in indexed if id in unseen]
    missing = set(cloud.fetch(doubtful).missing if doubtful else ())
    over = [id for id, holds_pin in indexed if id in missing or not (holds_pin or id in matched)]
    gone = ledger.get("child", [id for id in over if id in missing]).values()
    ledger.swap("child", [Swap(row.key, None, row.revision) for row in gone])
    ledger.put("pin", dict.fromkeys(over))


def _holds_pin(record: Record) -> bool:
    return any(claim.holds_pin for claim in record.claims.values())
