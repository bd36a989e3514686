"""One test or more for each step of the ledger protocol in docs/architecture.md."""

import pytest

from tagfollow.errors import CloudError
from tagfollow.ledger.records import BUSY_SECONDS
from world import SETTLE, World

THROTTLED = CloudError("Throttled", "slow down", "transient")
LOCKED = CloudError("Locked", "locked")
TIMED_OUT = CloudError("Timeout", "no answer", "unanswered")
LATER = BUSY_SECONDS + 1


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.fixture
def world():
    """We have added Team=a, long ago."""
    world = World({"Team": "a"})
    world.sync()
    world.time += LATER
    return world


def test_a_value_is_ours_even_if_we_die_right_after_writing_it(world):
    world.vm["Team"], world.at["written"] = "b", world.crash
    world.sync()
    world.vm["Team"] = "c"
    assert kinds(world.sync(after=SETTLE)) == [] and world.disk == {"Team": "c"}


def test_the_old_value_stays_ours_if_we_die_before_the_write(world):
    world.vm["Team"], world.at["write"] = "b", world.crash
    world.sync()
    assert kinds(world.sync(after=SETTLE)) == [] and world.disk == {"Team": "b"}


def test_a_removal_is_recorded_first_so_that_its_result_is_no_strip(world):
    world.vm, world.at["written"] = {}, world.crash
    world.sync()
    world.vm, world.policy = {"Team": "a"}, "restores = 0"
    assert kinds(world.sync(after=SETTLE)) == [] and world.disk == {"Team": "a"}


def test_a_record_that_moved_is_not_written_from_and_the_cloud_is_read_again(world):
    def overtake():
        world.vm["Team"] = "c"
        world.sync()

    world.vm["Team"], world.at["swap"] = "b", overtake
    assert world.sync().changes == []
    assert world.sent == [{"Team": "a"}, {"Team": "c"}]


def test_a_read_that_is_neither_calm_nor_settled_waits(world):
    world.vm["Team"], world.faults = "b", [TIMED_OUT]
    world.sync()
    assert kinds(world.sync(after=SETTLE - 1)) == ["unsettled"] and world.disk == {"Team": "a"}
    assert kinds(world.sync(after=1)) == [] and world.disk == {"Team": "b"}


def test_an_answered_write_leaves_the_next_read_calm(world):
    for team, faults in (("b", []), ("c", [LOCKED]), ("d", [])):
        world.vm["Team"], world.faults = team, faults
        assert kinds(world.sync(after=1)) == []
    assert world.disk == {"Team": "d"}


def test_adopting_waits_for_a_read_that_is_settled_for_that_key(world):
    world.vm["Env"] = "x"
    world.sync(after=SETTLE)
    world.disk["Env"] = "own"
    world.sync(after=SETTLE)
    world.disk["Env"] = "x"
    assert kinds(world.sync(after=1)) == ["unsettled"] and "Env" not in world.record.claims
    world.sync(after=SETTLE)
    assert world.record.claims["Env"].origin == "adopted"


@pytest.mark.parametrize("parent", [{"Team": "b"}, {}])
@pytest.mark.parametrize("shown", [{"Team": "a"}, {}])
def test_a_lagging_read_is_neither_an_edit_nor_a_strip(world, parent, shown):
    world.vm["Team"] = "b"
    world.sync()
    world.vm, world.shown = parent, shown
    assert kinds(world.sync(after=1)) == ["unsettled"]
    assert world.claimed("Team") == {"b"} and not world.record.strips


def test_no_write_is_sent_from_a_read_over_five_minutes_old(world):
    def stall():
        world.time += 301
        world.disk["Team"] = "theirs"

    world.vm["Team"], world.at["write"] = "b", stall
    world.sync()
    assert world.disk == {"Team": "theirs"}


def test_a_throttled_write_starts_again_from_the_read(world):
    world.vm["Team"], world.faults = "b", [THROTTLED]
    world.at["written"] = lambda: world.disk.update(Team="theirs")
    world.sync()
    assert world.disk == {"Team": "theirs"}


@pytest.mark.parametrize(("throttles", "team"), [(3, "b"), (4, "a")])
def test_throttling_is_retried_three_times(world, throttles, team):
    world.vm["Team"], world.faults = "b", [THROTTLED] * throttles
    assert [failure.retry for failure in world.sync().failures] == [True] * (throttles - 3)
    assert world.disk == {"Team": team}


def test_a_change_is_in_the_journal_before_it_is_sent(world):
    world.vm["Team"], world.at["written"] = "b", world.crash
    world.sync()
    assert world.journal[-1] == ("a", "b", "sent")


@pytest.mark.parametrize(("faults", "state"), [([], "done"), ([LOCKED], "refused"), ([TIMED_OUT], "sent")])
def test_the_journal_is_marked_even_if_the_record_has_moved(world, faults, state):
    world.vm["Team"], world.faults = "b", faults
    world.at["written"] = lambda: world.put("child", {"disk": world.record.encode()})
    world.sync()
    assert world.journal[-1] == ("a", "b", state)
    assert world.claimed("Team") == {"a", "b"} and world.record.busy_until > world.time


def test_after_a_calm_write_the_old_value_is_no_longer_ours(world):
    world.vm["Team"] = "b"
    world.sync()
    world.disk["Team"] = "a"
    assert kinds(world.sync(after=SETTLE)) == ["conflict"] and world.disk == {"Team": "a"}


def test_a_refused_write_keeps_the_value_that_still_stands(world):
    world.vm["Team"], world.faults = "b", [LOCKED]
    world.sync()
    assert "a" in world.claimed("Team")


def test_an_unanswered_write_that_lands_late_is_still_ours(world):
    world.vm["Team"], world.faults = "b", [TIMED_OUT]
    world.sync()
    for team in "bcd":
        world.vm["Team"] = team
        world.sync(after=SETTLE)
        world.sync(after=SETTLE)
    world.disk["Team"] = "b"
    assert kinds(world.sync(after=SETTLE)) == [] and world.disk == {"Team": "d"}


def test_a_claim_is_not_dropped_while_a_write_may_still_land():
    world = World({"Team": "a"})
    world.faults = [TIMED_OUT]
    world.sync()
    world.vm = {}
    world.sync(after=SETTLE)
    world.disk["Team"] = "a"
    world.sync(after=SETTLE)
    assert world.disk == {}


def test_a_conflict_keeps_the_claim_while_a_write_may_still_land(world):
    world.vm["Team"], world.faults = "b", [TIMED_OUT]
    world.sync()
    world.disk["Team"] = "theirs"
    assert kinds(world.sync(after=SETTLE)) == ["conflict"] and "b" in world.claimed("Team")
    assert kinds(world.sync(after=LATER)) == ["conflict"] and world.record.claims == {}


def test_a_calm_settled_read_drops_the_values_not_seen_and_then_writes_nothing(world):
    world.vm["Team"], world.at["written"] = "b", world.crash
    world.sync()
    world.sync(after=LATER)
    assert world.claimed("Team") == {"b"}
    rows = dict(world.rows)
    world.sync(after=LATER)
    assert world.rows == rows


def test_a_settled_read_of_the_wanted_value_makes_it_ours_before_the_calm(world):
    world.vm["Team"], world.faults = "b", [TIMED_OUT]
    world.sync()
    world.vm["Team"] = world.disk["Team"] = "c"
    world.sync(after=SETTLE)
    assert world.claimed("Team") == {"a", "b", "c"}


def test_a_strip_is_counted_before_the_restoring_write(world):
    world.disk, world.at["written"] = {}, world.crash
    world.sync()
    assert world.record.strips == {"Team": 1}


def test_a_refused_restore_is_tried_again_and_counted_once(world):
    world.disk, world.faults = {}, [LOCKED]
    world.sync()
    world.sync(after=1)
    assert world.disk == {"Team": "a"} and world.record.strips == {"Team": 1}


@pytest.mark.parametrize("policy", ['retire = "Old"', 'mode = "mirror"'])
def test_a_refused_purge_does_not_make_the_value_ours(policy):
    world = World({}, {"Old": "theirs"})
    world.policy, world.faults = policy, [LOCKED]
    world.sync()
    world.policy = ""
    world.sync(after=LATER)
    assert world.disk == {"Old": "theirs"}


def test_a_refused_take_over_is_tried_again():
    world = World({"Team": "a"}, {"Team": "theirs"})
    world.policy, world.faults = 'enforce = "Team"', [LOCKED]
    world.sync()
    world.policy = ""
    world.sync(after=1)
    assert world.disk == {"Team": "a"}


def test_the_parent_is_read_again_after_writing(world):
    world.vm["Team"], world.at["write"] = "b", lambda: world.vm.update(Team="c")
    world.sync()
    assert world.disk == {"Team": "c"}


def test_a_disk_made_again_under_the_same_name_is_a_new_disk(world):
    world.identity, world.vm = "second", {}
    world.sync()
    assert world.disk == {"Team": "a"}


def test_removals_go_first_and_name_the_value(world):
    world.vm = {"Env": "x"}
    world.sync()
    assert world.sent[1:] == [{"Team": "a"}, {"Env": "x"}] and world.disk == {"Env": "x"}


def test_a_read_older_than_the_record_does_not_call_a_value_that_we_have_since_removed_a_conflict(world, monkeypatch):
    world.vm["Team"] = "b"
    old = world.observe(["vm"], ["data"])
    world.vm = {}
    world.sync()
    world.sync(after=SETTLE)
    monkeypatch.setattr(world, "observe", lambda ids, roles: old)
    assert kinds(world.sync()) == ["unsettled"]


def test_a_value_of_the_childs_own_is_a_conflict_even_just_after_we_wrote_another_key(world):
    world.vm |= {"Team": "b", "Env": "x"}
    world.disk["Env"] = "theirs"
    world.sync()
    assert kinds(world.sync()) == ["conflict"]
