"""Connecting to each place for `status`, and waiting for the answer to a probe."""

from collections.abc import Iterable

from tagfollow.analysis import status
from tagfollow.analysis.status import PlaceStatus, StatusReport
from tagfollow.engine.context import Context
from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger.store import Ledger
from tagfollow.monitor import Monitor
from tagfollow.policy.model import Policy
from tagfollow.provider import Scope
from tagfollow.report import Failure
from tagfollow_cli import clouds
from tagfollow_cli.render.status import status_lines
from tagfollow_cli.text import say

from .connection import NO_LEDGER, Connection
from .fleet import Fleet

PROBE_SECONDS = 120
POLL_SECONDS = 2.0


def read_status(
    scopes: Iterable[Scope | Failure], ledger: str | None, probe_seconds: float | None, policy: Policy | None = None
) -> StatusReport:
    """Check every place. With `probe_seconds`, also probe each function and wait that long for its answer.

    `policy` is for a ledger that has none published.
    """
    fleet = Fleet(scopes, Connection(ledger, policy=policy or Policy()), writes=False)
    places = {scope: PlaceStatus(scope.label, scope.name or None) for scope in fleet.contexts}

    def check(scope: Scope, context: Context, _: object) -> None:
        place, monitor = places[scope], scope.monitor(context.ledger)
        if ledger and _is_separate(scope, ledger, context.ledger):
            if probe_seconds is not None:
                raise BadInput(f"--probe needs a deployment, and {ledger} is not its ledger; leave out --ledger")
            status.check_separate_ledger(place, context)
        elif context.ledger is NO_LEDGER:
            status.check_undeployed(place, monitor)
        else:
            try:  # the probe goes first, because it starts a function that has never run
                if probe_seconds is not None:
                    _probe_and_wait(fleet, place, context, monitor, probe_seconds)
            finally:
                status.check_deployment(place, context, monitor)

    failures = fleet.each(check).failures
    unreachable = (PlaceStatus(row.place) for row in fleet.unreachable)
    return StatusReport(places=[*places.values(), *unreachable], failures=failures)


def probe(scopes: Iterable[Scope | Failure], seconds: float = PROBE_SECONDS) -> StatusReport:
    """Run `status --probe` for another command, and print the result to stderr. Call this from the main thread."""
    report = read_status(scopes, None, seconds)
    errors = (f"error: {row.resource}: {row.message} ({row.code})" for row in report.failures)
    for line in (*status_lines(report), *errors):
        say(line)
    return report


def _is_separate(scope: Scope, name: str, ledger: Ledger) -> bool:
    """Return whether --ledger names a file, or a table other than that of a deployment that can be found."""
    if not clouds.of_ledger(name):
        return True
    try:
        usual = scope.deployment()
    except CloudError:
        return False
    return usual is not None and usual.name != ledger.name


def _probe_and_wait(fleet: Fleet, place: PlaceStatus, context: Context, monitor: Monitor, seconds: float) -> None:
    before = status.send_probe(context.ledger, monitor)
    say(f"{place.place}: waiting up to {seconds:g} s for the function to answer")
    end = context.now() + seconds
    while not status.check_probe(place, context.ledger, before):
        if context.now() >= end:
            place.problems.append(status.no_answer(seconds))
            return
        fleet.wait(min(POLL_SECONDS, end - context.now()))
        if interrupted := fleet.halt():
            raise interrupted
