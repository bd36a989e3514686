"""Each invariant of change control fails when one of its steps is left out."""

import pytest

from model.control.story import tell
from model.oracle import Broken
from model.sabotage.edits import leave_out
from tagfollow.engine.reconciler import Reconciler
from tagfollow.ledger.pauses import Pauses
from tagfollow.planning import plan, undo

STEPS = {
    "go back past a write that overlapped": [(undo._start_of_chain, "not follows_on and", "False and")],
    "allow for an unanswered write that never landed": [(undo._start_of_chain, 'line.state == "sent"', "False")],
    "ask about a general pause before each write": [(Reconciler._veto, " or self._stop(operation)", "")],
    "ask about a resource's pause before each write": [(Reconciler._veto, "operation.pausable and", "False and")],
    "read the pauses again": [(Pauses._current, "CHECK_SECONDS", "6")],
    "leave out what is not in the plan": [(plan.only_approved, "if withheld else", "if False else")],
    "claim nothing that is left out": [(plan.without, "withdrawn(plan.intent, earlier, keys)", "plan.intent")],
}
RETAGGED = "edit i-1 A a; event; mark; edit i-1 A b; event; wait 60; edit i-1 A c"
REMOVED = "edit i-1 A a; event; mark; edit i-1 A -; event; wait 60; edit i-1 A c"
WAITING = "edit i-1 A a; event until=send"
LATE_VALUE = "edit i-1 A a; edit i-1 B b; save_plan; edit vol-1 A x; apply_plan"
STORIES = {
    "go back past a write that overlapped": ("undo", f"{RETAGGED}; event until=send; wait 70; event; resume"),
    "allow for an unanswered write that never landed": (
        "undo",
        f"{REMOVED}; event fate=lost; edit i-1 A -; wait 7201; event",
    ),
    "ask about a general pause before each write": ("pause", f"{WAITING}; pause; wait 5; resume"),
    "ask about a resource's pause before each write": ("pause", f"{WAITING}; pause i-1; wait 5; resume"),
    "read the pauses again": ("pause", f"{WAITING}; pause; wait 5; resume"),
    "leave out what is not in the plan": ("plan", LATE_VALUE),
    "claim nothing that is left out": ("plan", f"{LATE_VALUE}; wait 60; event"),
}


@pytest.mark.parametrize("step", STEPS)
def test_leaving_out_a_step_breaks_an_invariant(step, monkeypatch):
    broken, script = STORIES[step]
    tell(script)
    leave_out(step, monkeypatch, STEPS)
    with pytest.raises(Broken, match=f"^{broken}:"):
        tell(script)
