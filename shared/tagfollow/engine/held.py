"""Counts the resources from which a run holds each key back."""

from collections import Counter

from msgspec.structs import replace

from tagfollow.model import TagRules
from tagfollow.planning.plan import Plan
from tagfollow.report import Held, summed


class HeldKeys:
    """A run plans a resource again after a retry or a wait, and only the latest plan counts."""

    def __init__(self, rules: TagRules) -> None:
        self._rules = rules
        self._counts: Counter[Held] = Counter()
        # There may be a million snapshots, so each takes only a hash and a reference to a shared tuple.
        self._latest: dict[int, tuple[Held, ...]] = {}
        self._shared: dict[tuple[Held, ...], tuple[Held, ...]] = {}

    def note(self, plan: Plan) -> None:
        resource = hash(plan.child.id)
        if earlier := self._latest.pop(resource, None):
            self._counts.subtract(earlier)
        if plan.held:
            self._latest[resource] = self._shared.setdefault(plan.held, plan.held)
            self._counts.update(plan.held)

    def rows(self) -> list[Held]:
        rows = (replace(row, resources=resources) for row, resources in self._counts.items() if resources)
        return summed(rows, self._rules.fold)
