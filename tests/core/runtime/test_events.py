"""What a halted batch of events counts as finished."""

from tagfollow.engine.context import Context, Mode
from tagfollow.engine.reconciler import Reconciler
from tagfollow.policy.model import Policy
from tagfollow.report import Report, new_run
from tagfollow.runtime import events
from tagfollow.runtime.requests import Delivery, SyncRequest
from tagfollow.runtime.worker import OUT_OF_TIME
from world import SETTLE, World


def test_a_message_comes_back_if_time_runs_out_before_an_overtaken_write_is_looked_at_again():
    world = World({"Team": "a"})
    world.at["written"] = lambda: world.vm.update(Team="b")

    def halt():
        return OUT_OF_TIME if world.sent else None

    context = Context(world, world, Policy(), SETTLE, lambda: world.time)
    reconciler = Reconciler(context, Mode.WRITE, Report(run=new_run(world.time)), "event", halt)
    (back,) = events.handle(reconciler, [Delivery(SyncRequest(resources=("vm",)))], halt)
    assert world.disk == {"Team": "a"} and back is not None
    assert [finding.kind for finding in reconciler.report.findings] == ["unsettled"]
