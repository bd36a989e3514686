"""Counting a fleet as it is planned."""

import threading
from collections import Counter
from collections.abc import Iterable

from msgspec import UnsetType

from tagfollow.cloud.kinds import DISKS
from tagfollow.cloud.protocol import Observation, Selection
from tagfollow.engine import pins
from tagfollow.engine.context import Context
from tagfollow.model import Child
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan
from tagfollow.policy.key_classes import GUARDED, class_of
from tagfollow_cli.render.fleet_report import Amount, Coverage, FleetReport, KeyCoverage, PageFacts

from .gaps import gaps_in, mended_by
from .unmatched import Unmatched, UnmatchedSettings


class _Amounts:
    def __init__(self) -> None:
        self._count: Counter[str] = Counter()
        self._gib: Counter[str] = Counter()

    def add(self, keys: Iterable[str], gib: int) -> None:
        for key in keys:
            self._count[key] += 1
            self._gib[key] += gib

    def __getitem__(self, key: str) -> Amount:
        return Amount(self._count[key], self._gib[key])


def _is_tagged_by_azure(child: Child) -> bool:
    """Only of an OS disk is it likely that every tag is Azure's copy. People give data disks tags of their own."""
    return child.seeded and child.role == "os"


class CoverageCounter:
    def __init__(self, selection: Selection, page_facts: PageFacts | UnsetType) -> None:
        self._lock = threading.Lock()
        self._vms = self._untagged = 0
        self._disks = Amount()
        self._selection, self._detached = selection, Amount()
        self._settings = UnmatchedSettings()
        self._now, self._after = _Amounts(), _Amounts()
        self._wanted, self._lacking_now, self._lacking_after = _Amounts(), _Amounts(), _Amounts()
        self._page_facts = page_facts
        self._waiting: dict[str, tuple[PlanOptions, Plan]] = {}  # counted last, since a second look may replace them
        self._names: dict[str, str] = {}  # of the keys that some disk should have
        self._leftovers: Counter[str] = Counter()
        self._elsewhere: set[str] = set()  # keys on anything but an OS disk that Azure tagged

    def begin(self, context: Context) -> None:
        self._settings.expect(context.options, pins.filtered_types(context.cloud, context.policy))

    def add(self, options: PlanOptions, seen: Observation, plans: Iterable[Plan]) -> None:
        self._settings.add(options, seen)
        with self._lock:
            parents = [parent for parent in seen.parents if not parent.leaving]
            self._vms += len(parents)
            self._untagged += sum(all(map(options.rules.is_reserved, parent.tags)) for parent in parents)
            self._elsewhere.update(key.lower() for parent in parents for key in parent.tags)
            self._elsewhere.update(key.lower() for pin in options.policy.pin for key in pin.tags)
            for plan in plans:
                if not _is_tagged_by_azure(plan.child):
                    self._elsewhere.update(map(str.lower, plan.child.tags))
                if plan.waits and plan.child.role in DISKS:
                    self._waiting[plan.child.id] = options, plan
                else:
                    self._add_disk(options, plan)

    def look_again(self, options: PlanOptions, plans: Iterable[Plan]) -> None:
        with self._lock:
            self._waiting.update({plan.child.id: (options, plan) for plan in plans if plan.child.role in DISKS})

    def add_detached(self, disks: list[Child]) -> None:
        with self._lock:
            self._detached += Amount(len(disks), sum(disk.size for disk in disks))

    def _add_disk(self, options: PlanOptions, plan: Plan) -> None:
        child, fold = plan.child, options.rules.fold
        is_held_whole = any(finding.key is None for finding in plan.findings)
        if child.role not in DISKS or is_held_whole:
            return
        self._disks += Amount(1, child.size)
        self._names.update({folded: want.key for folded, want in plan.wanted.items() if folded not in self._names})
        wrong = {fold(finding.key or "") for finding in plan.findings if finding.value != finding.wanted}
        changing = {fold(change.key) for change in plan.changes}
        after = {fold(key): key for key in plan.tags_after()}
        self._now.add(set(map(fold, child.tags)) - wrong - changing, child.size)
        self._after.add(after.keys() - (wrong - mended_by(plan, options.rules)), child.size)
        self._add_gaps(options, plan)
        if _is_tagged_by_azure(child):
            spare = (key for folded, key in after.items() if folded not in plan.wanted)
            # A guarded key is likely the disk's own, and the line that is offered would name it for removal.
            unguarded = (key for key in spare if class_of(key, child.tags.get(key)) not in GUARDED)
            self._leftovers.update(key for key in unguarded if not options.policy.protects(key))

    def _add_gaps(self, options: PlanOptions, plan: Plan) -> None:
        gaps, size = gaps_in(plan, options.rules), plan.child.size
        self._wanted.add(plan.wanted, size)
        self._lacking_now.add(gaps, size)
        self._lacking_after.add((folded for folded, gap in gaps.items() if gap.remains), size)
        if self._page_facts:
            for folded, gap in gaps.items():
                self._page_facts.gaps.setdefault(self._names[folded], []).append(gap)

    def total(self, report: FleetReport) -> Coverage:
        while self._waiting:
            self._add_disk(*self._waiting.popitem()[1])
        amounts = (self._now, self._after, self._wanted, self._lacking_now, self._lacking_after)
        coverage = [KeyCoverage(name, *(each[folded] for each in amounts)) for folded, name in self._names.items()]
        coverage.sort(key=lambda row: (-row.after.count, row.key))
        # `retire` holds for the whole fleet, so it is offered only after seeing all of it, and for keys not in use.
        used = self._elsewhere | self._names.keys()
        leftovers = {key: disks for key, disks in self._leftovers.most_common() if key.lower() not in used}
        detached = self._detached if self._selection.whole else None
        offered = leftovers if self._saw_everything(report) else {}
        return Coverage(self._vms, self._untagged, self._disks, detached, coverage, offered)

    def unmatched(self, report: FleetReport) -> list[Unmatched]:
        return self._settings.found() if self._saw_everything(report) else []

    def _saw_everything(self, report: FleetReport) -> bool:
        """A failed read, a scope out of reach and Ctrl-C are each a failure without a key."""
        is_narrowed = bool(self._selection.roles) or not self._selection.whole
        has_gaps = any(failure.key is None and failure.code != pins.NOT_FOUND for failure in report.failures)
        return not (is_narrowed or has_gaps or report.missing)
