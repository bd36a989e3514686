"""The model can fail: for each step of the protocol, a story that ends well with it and breaks a property without."""

from contextlib import closing

import pytest

from model import chance
from model.oracle import Broken
from model.sabotage.edits import STEPS, leave_out
from model.story import Story

ADDED = "vm a; event"
STORIES = {
    "announce the intended value": ("2", f"{ADDED}; vm b"),
    "announce the value seen": ("3", "operate no_restores; vm a; event fate=locked"),
    "announce a removal": ("3", f"operate no_restores; {ADDED}; vm; event fate=late; vm b"),
    "claim nothing that is purged": ("1", "operate retire; disk x; event fate=locked; operate merge; vm a"),
    "set busy_until": ("3", "vm a; event fate=late; vm; wait 60; event"),
    "stay busy for as long as a write may land": ("3", "vm a; event fate=late; vm; wait 3599; event"),
    "put busy_until back": ("alone", f"{ADDED}; vm b; event"),
    "put busy_until back, not to zero": ("2", "vm a; event fate=late; vm b; wait 60; event; wait 60; event"),
    "date the announcement": ("turns", "vm a; event until=land; event"),
    "date the confirmation": ("2", f"{ADDED}; wait 60; vm b; event; event disk_lag=1"),
    "date a tidied record": ("3", f"{ADDED}; wait 60; disk x; event; event disk_lag=1; disk; rest; vm"),
    "date each key that is written": ("3", f"{ADDED}; disk; wait 60; event; vm; event disk_lag=1"),
    "date each key whose claim changes": ("3", f"{ADDED}; wait 60; disk x; event; event disk_lag=1; disk; rest; vm"),
    "keep the other keys' dates": ("2", f"{ADDED}; wait 60; vm b; event; edit_vm B b; event; event disk_lag=1"),
    "date every key where the record dates none": (
        "2",
        f"{ADDED}; wait 60; vm b; event; forget_key_times; edit_vm B b; event; event disk_lag=1",
    ),
    "settle each key by itself": ("apart", f"{ADDED}; edit_vm B b; edit_disk B b; event"),
    "announce on condition": ("2", "vm a; event until=record; vm b; event; resume until=journal; crash; vm c"),
    "confirm on condition": ("2", "vm a; event until=answer; wait 60; vm b; event; resume until=journal; crash; vm c"),
    "tidy on condition": ("2", "vm a; disk a; event until=record; disk; vm b; event; resume; vm c"),
    "read again if the record moved": ("done", f"{ADDED}; vm b; event until=record; event fate=locked; resume"),
    "wait when neither calm nor settled": ("turns", "vm a; event until=land; event"),
    "wait outside the set, for a wanted key": ("2", f"{ADDED}; vm b; event; event disk_lag=1"),
    "wait outside the set, for an unwanted key": ("done", f"{ADDED}; vm b; event; vm; event disk_lag=1"),
    "wait before adopting": ("3", f"{ADDED}; wait 60; disk x; event; event disk_lag=1; disk; rest; vm"),
    "wait before a conflict on an outdated read": (
        "2",
        f"{ADDED}; vm b; event until=read_record; vm; event; wait 60; event",
    ),
    "narrow only when calm": ("3", "vm a; event fate=late; vm; wait 60; event"),
    "narrow only when settled": ("2", f"{ADDED}; vm b; event; vm a; event fate=locked; event disk_lag=1"),
    "keep only the wanted value only when calm": ("2", f"{ADDED}; vm b; event fate=late; vm a; wait 60; event"),
    "keep only the wanted value only when settled": (
        "2",
        f"{ADDED}; vm b; event; vm a; event fate=locked; event disk_lag=1",
    ),
    "drop an unwanted claim only when calm": ("3", "vm a; event fate=late; vm; wait 60; event"),
    "drop an unwanted claim only when settled": ("3", f"{ADDED}; vm; event fate=locked; event disk_lag=1"),
    "drop a claim in conflict only when calm": ("2", "vm a; event fate=late; disk x; wait 60; event; vm b"),
    "drop the values not seen": ("strips", "operate no_restores; vm a; event fate=late; rest; disk"),
    "add the wanted value on a settled read": ("2", "vm a; event fate=lost; vm b; disk b; rest calm=0; vm c"),
    "drop the replaced value": ("strips", f"operate no_restores; {ADDED}; disk"),
    "drop the replaced value only if calm": ("2", "vm a; event fate=late; wait 60; event; vm b; wait 60; event"),
    "drop the replaced value only if written": ("2", f"{ADDED}; vm b; event fate=locked"),
    "leave the record after an unanswered write": ("3", "vm a; event fate=late; vm; wait 60; event"),
    "send nothing from an old read": ("window", "vm a; event until=send; disk x; wait 400"),
    "count the strip first": ("strips", f"{ADDED}; disk; wait 60; event until=answer; crash; rest; disk"),
    "journal before sending": ("journal", "vm a; event until=answer; crash"),
    "journal only what was announced": ("journal", "vm a; event until=record; event; resume"),
    "journal an unanswered write as sent": ("journal", "vm a; event fate=late"),
    "mark the journal afterwards": ("journal", "vm a; event fate=locked"),
    "mark the journal though the record moved": (
        "journal",
        "vm a; event until=send; wait 60; event; resume fate=locked",
    ),
    "drop a repeated refusal": ("bounded", "vm a; event fate=locked; event fate=locked; event fate=locked"),
    "drop only what changed nothing": ("journal", f"{ADDED}; vm; edit_vm B b; event fate=locked; event fate=locked"),
    "look at the parent again": ("done", "vm a; event until=send; vm b; resume"),
    "store only a record that differs": ("4", ADDED),
    "remove only what is claimed": ("5", f"{ADDED}; operate lose_the_ledger; vm"),
}
# Their stories are too long for the dice to come upon within a test's time.
RARE = (
    "date a tidied record",
    "date each key that is written",
    "date each key whose claim changes",
    "keep the other keys' dates",
    "date every key where the record dates none",
    "settle each key by itself",
    "wait before adopting",
    "wait before a conflict on an outdated read",
    "add the wanted value on a settled read",
    "count the strip first",
    "drop a repeated refusal",
    "drop only what changed nothing",
    "mark the journal though the record moved",
)


def tell(script):
    """`vm` and `disk` set the key A, or with no value remove it. The rest are the moves of a `Story`."""
    with closing(Story()) as story:
        for name, *words in map(str.split, f"{script}; rest".split(";")):
            plain = [_value(word) for word in words if "=" not in word]
            named = {key: _value(value) for key, value in (word.split("=") for word in words if "=" in word)}
            if name in ("vm", "disk"):
                getattr(story, f"edit_{name}")("A", *plain or [None])
            else:
                getattr(story, name)(*plain, **named)


def _value(word):
    return int(word) if word.isdigit() else word.replace("_", " ")


@pytest.mark.parametrize("step", STEPS)
def test_leaving_out_a_step_breaks_a_property(step, monkeypatch):
    broken, script = STORIES[step]
    tell(script)
    leave_out(step, monkeypatch)
    with pytest.raises(Broken, match=f"^{broken}:"):
        tell(script)


@pytest.mark.parametrize("step", [step for step in STEPS if step not in RARE])
def test_random_stories_find_the_missing_step_unaided(step, monkeypatch):
    leave_out(step, monkeypatch)
    with pytest.raises(Broken):
        for seed in range(3000):
            chance.play(seed)
