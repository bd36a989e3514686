"""Pins: a few keys kept on a resource that is nobody's child."""

from collections.abc import Collection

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
_NOT_LISTED = "It matches a pin's filter, but no list of its type has shown it, so its id's letter case is not known."


def located(cloud: Cloud, policy: Policy) -> dict[str, str]:
    """The named resources that belong here, by id, each with the name that the policy gives it."""
    return {pin_id(name): name for pin in policy.pin for name in pin.resources or () if cloud.owns_pin(name)}


def filtered_types(cloud: Cloud, policy: Policy) -> list[str]:
    return [type for type in policy.filters if cloud.has_type(type)]


class Finder:
    """Finds and reads the pinned resources, for one run.

    A list only adds resources to look at. Whether one matches is judged from its own tags, read by id, so a list that
    fails or leaves it out takes nothing away from it.
    """

    def __init__(self, cloud: Cloud, policy: Policy) -> None:
        self._cloud, self._policy = cloud, policy
        self._listed: dict[str, dict[str, str]] = {}  # by type: each match's id, with its spelling
        self._failures: list[Failure] = []  # of lists

    def ids(self) -> list[str]:
        """Those that are named, and those that a list shows to match."""
        matched = (id for type in filtered_types(self._cloud, self._policy) for id in self._matches(type))
        return [*located(self._cloud, self._policy), *matched]

    def read(self, ids: Collection[str]) -> Observation:
        names, seen = located(self._cloud, self._policy), self._cloud.fetch(ids)
        seen.children = [self._spelled(child, names.get(child.id)) for child in seen.children]
        message = "This pinned resource does not exist. Correct the pin; an EC2 resource elsewhere needs its whole ARN."
        seen.failures += [Failure(names[id], None, NOT_FOUND, message) for id in seen.missing if id in names]
        unnamed = [id for id in seen.missing if id not in names]
        seen.gone = [id for id in unnamed if self._policy.filters_on(id)]
        seen.missing = [id for id in unnamed if not self._policy.filters_on(id)]
        seen.failures += self.take_failures()
        return seen

    def take_failures(self) -> list[Failure]:
        failures, self._failures = self._failures, []
        return failures

    def _spelled(self, child: Child, name: str | None) -> Child:
        """A write in another case can rename a resource, and a read of its tags alone does not show the right one."""
        if name or child.spelling != child.id or not self._policy.matching(child.id, child.tags):
            return child.spelled(name or "")
        listed = self._matches(type_of(child.id)).get(child.id)
        return child.spelled(listed) if listed else replace(child, skip=_NOT_LISTED)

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
    """Once a pin is dropped from the policy, or its filter stops matching, only this index says where its tags are."""
    if ids := [id for id, record in records.items() if _holds_pin(record)]:
        ledger.put("pin", dict.fromkeys(ids, Stored().encode()))


def dropped(ledger: Ledger, policy: Policy) -> dict[str, bool]:
    """Resources that a pin has held and none now names, and whether a tag of that pin may still be there."""
    ids = [row.key for row in ledger.scan("pin") if row.key not in policy.pinned]
    rows = ledger.get("child", ids)
    return {id: id in rows and _holds_pin(decode(rows[id], Record)) for id in ids}


def prune(ledger: Ledger, policy: Policy, missing: Collection[str], matched: Collection[str]) -> None:
    """The record of a resource that still exists stays, since `undo` needs its spelling.

    One that a filter has `matched` stays in the index, since a worker may be about to claim its tag.
    """
    indexed = dropped(ledger, policy).items()
    over = [id for id, standing in indexed if id in missing or not (standing or id in matched)]
    gone = ledger.get("child", [id for id in over if id in missing]).values()
    ledger.swap("child", [Swap(row.key, None, row.revision) for row in gone])
    ledger.put("pin", dict.fromkeys(over))


def _holds_pin(record: Record) -> bool:
    return any(claim.holds_pin for claim in record.claims.values())
