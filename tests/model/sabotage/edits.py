"""Each step of the write protocol, and the edit to the source that leaves it out.

The edits match source text, so a rename breaks them. Only `make test-long` runs the tests in this folder.
"""

import inspect
import textwrap
from types import CodeType

from tagfollow.engine.reconciler import Reconciler
from tagfollow.engine.writer import Attempt, Writer
from tagfollow.ledger import records
from tagfollow.ledger.store import Ledger
from tagfollow.planning import decisions, single_pass

_ANNOUNCED = "claim.allowing(key.present, key.desired)"
_SWAP = 'self.swap("child", swaps)'
_PUT = (
    '(self.put("child", {swap.key: swap.body for swap in swaps})'
    ' or {swap.key: self.world.rows.get("child", [swap.key])[swap.key].revision for swap in swaps})'
)
_CALM_AND_SETTLED = "read.conclusive"
_PURGED = "write=key.purge if is_present else None)"

STEPS = {
    "announce the intended value": [(single_pass._intent, _ANNOUNCED, "claim.allowing(key.present)")],
    "announce the value seen": [(single_pass._intent, _ANNOUNCED, "claim.allowing(key.desired)")],
    "announce a removal": [(single_pass._intent, "claim.allowing(None)", "claim")],
    "claim nothing that is purged": [
        (decisions._undesired, _PURGED, 'write=key.purge if is_present else None, origin="taken")'),
        (single_pass._intent, "claim.allowing(None)", "claim.allowing(None, key.present)"),
    ],
    "set busy_until": [(records.announced, "now + BUSY_SECONDS", "intent.busy_until")],
    "stay busy for as long as a write may land": [(records.announced, "BUSY_SECONDS", "600")],
    "put busy_until back": [(records.confirmed, "claims=claims", "claims=claims, busy_until=1e12")],
    "put busy_until back, not to zero": [(records.confirmed, "claims=claims", "claims=claims, busy_until=0")],
    "date the announcement": [(Writer._announce, "attempt, now).encode()", "attempt, 0).encode()")],
    "date the confirmation": [(Writer._confirm, "attempt, self.now())", "attempt, 0)")],
    "date a tidied record": [(Writer.record, "(), self.now())", "(), 0)")],
    "date each key that is written": [(records.dated, "*written, ", "")],
    "date each key whose claim changes": [(records.dated, ", *differing", "")],
    "keep the other keys' dates": [(records.dated, "recent | changed", "changed")],
    "date every key where the record dates none": [(records.dated, "{}, stored.changed", "{}, 0")],
    "settle each key by itself": [(records.reading, "times.of(key)", "record.changed")],
    "announce on condition": [(Ledger.announce, _SWAP, _PUT)],
    "confirm on condition": [(Ledger.confirm, _SWAP, _PUT)],
    "tidy on condition": [(Writer.record, *(code.replace("self.", "self.ledger.") for code in (_SWAP, _PUT)))],
    "read again if the record moved": [(Reconciler._write, "outdated.update(changing", "set().update(changing")],
    "wait when neither calm nor settled": [(Reconciler._task, "is_remade or not read.no_write_in_flight", "is_remade")],
    "wait outside the set, for a wanted key": [(decisions._claimed, "not is_ours and not read.settled", "False")],
    "wait outside the set, for an unwanted key": [(decisions._undesired, "not is_ours and not read.settled", "False")],
    "wait before adopting": [(decisions._unclaimed, "not read.settled", "False")],
    "wait before a conflict on an outdated read": [(decisions._unclaimed, "read.outdated", "False")],
    "narrow only when calm": [(records.narrowed, _CALM_AND_SETTLED, "read.settled")],
    "narrow only when settled": [(records.narrowed, _CALM_AND_SETTLED, "read.no_write_in_flight")],
    "keep only the wanted value only when calm": [(decisions._claimed, _CALM_AND_SETTLED, "read.settled")],
    "keep only the wanted value only when settled": [
        (decisions._claimed, _CALM_AND_SETTLED, "read.no_write_in_flight")
    ],
    "drop an unwanted claim only when calm": [(decisions._undesired, _CALM_AND_SETTLED, "read.settled")],
    "drop an unwanted claim only when settled": [(decisions._undesired, _CALM_AND_SETTLED, "read.no_write_in_flight")],
    "drop a claim in conflict only when calm": [
        (decisions._claimed, "None if read.no_write_in_flight else claim", "None")
    ],
    "drop the values not seen": [
        (records.narrowed, "value in claim.values", "False"),
        (decisions._claimed, _CALM_AND_SETTLED, "False"),
    ],
    "add the wanted value on a settled read": [(decisions._claimed, "claim.allowing(key.present)", "claim")],
    "drop the replaced value": [(records.confirmed, "read.no_write_in_flight and", "False and")],
    "drop the replaced value only if calm": [(records.confirmed, "read.no_write_in_flight and", "")],
    "drop the replaced value only if written": [(Writer._confirm, "in attempt.made]", "in attempt.results]")],
    "leave the record after an unanswered write": [(Writer._confirm, '"sent" in attempt.states', "False")],
    "send nothing from an old read": [(Reconciler._veto, "self.context.now() - began > MAX_READ_AGE", "False")],
    "count the strip first": [(records.announced, "replace(intent, ", "replace(intent, strips={}, ")],
    "journal before sending": [(Writer._announce, "entries.append(entry)", "pass")],
    "journal only what was announced": [(Ledger.announce, " if entry.child in revisions", "")],
    "journal an unanswered write as sent": [(Attempt.state, '"sent" if error.kind', '"refused" if error.kind')],
    "mark the journal afterwards": [(Ledger.confirm, " in entries}", " in ()}")],
    "mark the journal though the record moved": [(Ledger.confirm, _SWAP, f"entries = entries if {_SWAP} else ()")],
    "drop a repeated refusal": [(Writer._confirm, "if superseded:", "if False:")],
    "drop only what changed nothing": [(Attempt.refusal, ' if self.repeats_a_refusal else ""', "")],
    "look at the parent again": [(Reconciler._write, "self._with_changed_vms(attempts)", "()")],
    "store only a record that differs": [
        (single_pass.single_pass, "if stored and", "if False and"),
        (single_pass._planned, "to_store != record", "True"),
    ],
    "remove only what is claimed": [(decisions._undesired, _PURGED, 'write="unwanted" if is_present else None)')],
}


def leave_out(step, monkeypatch, steps=STEPS):
    """The code object is replaced, so that every module that imported the function runs the edit."""
    for function, old, new in steps[step]:
        source = textwrap.dedent(inspect.getsource(function))
        if source.count(old) != 1:
            raise LookupError(f"{function.__qualname__} no longer has `{old}` exactly once. Update STEPS[{step!r}].")
        module = compile(source.replace(old, new), f"<without: {step}>", "exec")
        code = next(c for c in module.co_consts if isinstance(c, CodeType) and c.co_name == function.__name__)
        monkeypatch.setattr(function, "__code__", code)
