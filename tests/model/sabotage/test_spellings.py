"""Each step of a move between spellings is needed for it to lose no value."""

import pytest

from model.control.spellings import Story
from model.control.story import tell
from model.oracle import Broken
from model.sabotage.edits import leave_out
from tagfollow.engine import writer
from tagfollow.planning.spelling import moves, projection, undo

_OBSTACLE = moves._RightKey._obstacle
MOVED = "own_value; event; wait 60"
STEPS = {
    "remove the old key last": [(projection.real_changes, "if final is not None:", "if False:")],
    "remove it only once the new one stands": [(writer.Attempt.obstacle, '!= "done"', '== "refused"')],
    "keep two values that disagree": [(moves._RightKey._reason_to_remove, "wrong.value == value or", "True or")],
    "move only on a settled read": [(_OBSTACLE, "read.of(key).settled", "True")],
    "move only on a calm read": [(_OBSTACLE, "not read.no_write_in_flight", "False")],
    "never remove a key that absorbed their value": [(projection.as_if_moved, "_weakest(claim, move)", "claim")],
    "move back only on a calm read": [(undo.moves_back, "not read.no_write_in_flight", "False")],
    "move back only what these runs give back": [(undo.moves_back, "all(map(stands_again, olds))", "True")],
    "never undo a key that absorbed their value": [(undo._absorbed_later, "bool(record.moved)", "False")],
}
STORIES = {
    "remove the old key last": ("lost", "own_value; event"),
    "remove it only once the new one stands": ("lost", "own_value; event fate=lost"),
    "keep two values that disagree": ("lost", "own_value; own_value cc; event"),
    "move only on a settled read": ("lost", f"{MOVED}; undo until=answer; wait 60; resume; apply_resume lag=1"),
    "move only on a calm read": (
        "lost",
        f"{MOVED}; undo until=answer; resume until=send; resume fate=late; wait 60; apply_resume; land",
    ),
    "never remove a key that absorbed their value": (
        "absorbed",
        "edit i-1 Cost a; event; equal_value; event; edit i-1 Cost -; wait 60; event",
    ),
    "move back only on a calm read": (
        "lost",
        "own_value; event until=answer; resume until=send; resume fate=late; wait 60; undo; land",
    ),
    "move back only what these runs give back": ("lost", f"{MOVED}; own_value; undo"),
    "never undo a key that absorbed their value": (
        "absorbed",
        "edit i-1 Cost a; event; equal_value; undo until=read; event; wait 60; resume",
    ),
}


@pytest.mark.parametrize("step", STEPS)
def test_leaving_out_a_step_of_a_move_loses_a_value(step, monkeypatch):
    broken, script = STORIES[step]
    tell(script, Story)
    leave_out(step, monkeypatch, STEPS)
    with pytest.raises(Broken, match=f"^{broken}:"):
        tell(script, Story)
