"""Each key of a child is in the charge of following or of pinning. This is all in which the two differ."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.cloud.kinds import kind_of
from tagfollow.ledger.records import Reading
from tagfollow.model import Child

from . import findings, misspellings
from .misspellings import Misspellings
from .options import PlanOptions
from .plan import Plan
from .sources import followed, pinned
from .treatments import Subject, Treatment, as_copy, as_pin
from .wants import Wanted


def _pinned_keys(subject: Subject, pins: Wanted) -> set[str]:
    return {*pins, *(folded for folded, claim in subject.record.claims.items() if claim.holds_pin)}


def _followed_keys(subject: Subject, wants: Wanted) -> set[str]:
    child, record, options = subject
    undone = (key for key in record.undone if not options.forgives(key))
    every = {*wants, *map(options.rules.fold, child.tags), *record.claims, *undone}
    return every - _pinned_keys(subject, pinned(child, options))


def _misspelt(subject: Subject, wants: Wanted, read: Reading) -> Misspellings:
    child, _, options = subject
    if not options.policy.keys or kind_of(child.role).at_rest:
        return Misspellings()
    return misspellings.find(subject, wants, read, _pinned_keys(subject, pinned(child, options)))


def _with_required(plan: Plan, options: PlanOptions) -> Plan:
    if not options.policy.require:
        return plan
    child, fold = plan.child, options.rules.fold
    supplied = {*map(fold, plan.tags_after()), *pinned(child, options)}
    kinds = ("accepted", "unsettled", "required")
    spoken_for = {fold(row.key) for row in plan.findings if row.key and row.kind in kinds}
    unmet = [
        findings.accepted(child, accept, key, None, None)
        if (accept := options.acceptance(child, key))
        else findings.required(child, key)
        for key in map(options.right_key, options.policy.require)
        if fold(key) not in supplied | spoken_for
    ]
    return replace(plan, findings=(*plan.findings, *unmet))


class Charge(NamedTuple):
    wanted: Callable[[Child, PlanOptions], Wanted]
    keys: Callable[[Subject, Wanted], Collection[str]]  # the folded keys in its charge, wanted or not
    protects: Callable[[PlanOptions, str], bool]
    unwanted: Treatment  # of a key that is not wanted
    pinned: bool  # the mark on its claims
    misspelt: Callable[[Subject, Wanted, Reading], Misspellings] = lambda *_: Misspellings()
    checked: Callable[[Plan, PlanOptions], Plan] = lambda plan, _: plan  # with findings about the outcome

    def has_key(self, subject: Subject, folded: str) -> bool:
        return (folded in _pinned_keys(subject, pinned(subject.child, subject.options))) == self.pinned


FOLLOWED = Charge(followed, _followed_keys, PlanOptions.protects, as_copy, False, _misspelt, _with_required)
# A platform's key is what a pin is most often for, so only the policy's own `protect` withholds one.
PINNED = Charge(pinned, _pinned_keys, lambda options, key: options.policy.protect.match(key), as_pin, pinned=True)
