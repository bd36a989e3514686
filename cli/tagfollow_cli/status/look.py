"""Reading each place's ledger, queues and alarms, and probing its function."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tagfollow.engine.context import Context
from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger import deployment, pauses
from tagfollow.ledger.deployment import Deployment
from tagfollow.ledger.records import Record
from tagfollow.ledger.store import Ledger, decode
from tagfollow.monitor import Problem
from tagfollow.planning.skips import reason_to_skip
from tagfollow.policy.digest import digest
from tagfollow.policy.model import Policy
from tagfollow.provider import Scope
from tagfollow.report import Failure
from tagfollow.runtime.requests import SyncRequest
from tagfollow_cli import clouds
from tagfollow_cli.fleet.connection import NO_LEDGER, Connection
from tagfollow_cli.fleet.fleet import Fleet
from tagfollow_cli.text import iso, say

from . import problems
from .report import Place, StatusReport

T = TypeVar("T")
PROBE_SECONDS = 120
POLL_SECONDS = 2.0


def look(scopes: Iterable[Scope | Failure], ledger: str | None = None, probe: float | None = None) -> StatusReport:
    """`probe` is how many seconds to wait for each function's answer; with None, none is asked."""
    fleet = Fleet(scopes, Connection.without_policy(ledger), writes=False)
    places = {scope: Place(scope.label, scope.name or None) for scope in fleet.contexts}

    def look_at(scope: Scope, context: Context, _: object) -> None:
        one = _Look(scope, context, fleet, places[scope])
        if ledger and _is_separate(scope, ledger, context.ledger):
            if probe is not None:
                raise BadInput(f"--probe needs a deployment, and {ledger} is not its ledger; leave out --ledger")
            one.at_separate_ledger()
        elif context.ledger is NO_LEDGER:
            one.at_nothing()
        else:
            one.at_deployment(probe)

    failures = fleet.each(look_at).failures
    return StatusReport(places=[*places.values(), *(Place(row.place) for row in fleet.unreachable)], failures=failures)


def probe(scopes: Iterable[Scope | Failure], ledger: str | None = None, seconds: float = PROBE_SECONDS) -> StatusReport:
    """`status --probe`, as the last step of another command: it prints to stderr. Call it from the main thread."""
    report = look(scopes, ledger, seconds)
    for line in (*report.lines(), *(f"error: {row.resource}: {row.message} ({row.code})" for row in report.failures)):
        say(line)
    return report


def _is_separate(scope: Scope, name: str, ledger: Ledger) -> bool:
    """Where no deployment is found by its usual name, a table that --ledger names is taken for one's."""
    if not clouds.of_ledger(name):
        return True
    try:
        usual = scope.deployment()
    except CloudError:
        return False
    return usual is not None and usual.name != ledger.name


class _Look:
    """Fills in one place. A ledger that cannot be read raises `CloudError`; whatever else is closed to us is a note."""

    def __init__(self, scope: Scope, context: Context, fleet: Fleet, place: Place) -> None:
        self._context, self._ledger, self._fleet, self._place = context, context.ledger, fleet, place
        self._monitor = scope.monitor(context.ledger)

    def at_nothing(self) -> None:
        self._place.deployed = False
        if self._monitor.has_vms():
            self._place.problems.append(problems.NOT_DEPLOYED)

    def at_separate_ledger(self) -> None:
        self._place.notes.append(f"The ledger {self._ledger.name} is not a deployment's, so none was looked at.")
        self._read_ledger(deployment.read(self._ledger))
        self._place.problems += problems.of_facts(self._place)
        self._place.problems += problems.of_unread_rules(self._context.cloud.backup_rules().unread)

    def at_deployment(self, probe: float | None) -> None:
        """The probe goes first, since it starts a function that has never run. One that is not sent hides nothing."""
        self._place.deployed = True
        try:
            if probe is not None:
                self._probe(probe)
        finally:
            self._read_deployment()

    def _read_deployment(self) -> None:
        place, monitor, known = self._place, self._monitor, deployment.read(self._ledger)
        was_probed = any(problem.kind in ("too-old", "no-answer") for problem in place.problems)
        if known.heartbeat or not was_probed:
            place.problems += problems.of_functions(known, self._context.now())
        self._read_ledger(known)
        place.waiting = self._seen("the queue", monitor.waiting)
        place.dead_letters = self._seen("the dead letters", monitor.dead_letters)
        place.problems += problems.of_facts(place)
        place.problems += problems.of_unread_rules(known.unread_rules.reasons if known.unread_rules else ())
        place.problems += self._seen(monitor.event_source, monitor.event_problems) or []
        if (alarms := self._seen("the alarms", monitor.alarms)) is not None:
            place.problems += problems.of_alarms(alarms)

    def _read_ledger(self, known: Deployment) -> None:
        place, beat, policy = self._place, known.heartbeat, self._published_policy(known)
        place.release = beat.release if beat else None
        if policy:
            place.policy, place.dry_run = digest(policy), policy.dry_run
        if beat and beat.policy and place.policy in (None, beat.policy):
            place.policy, place.dry_run = beat.policy, beat.dry_run
        elif beat and beat.policy:
            place.notes.append(f"The functions last ran with the policy {beat.policy}, at {iso(beat.time)}.")
        place.last_sweep = iso(known.last_sweep.time) if known.last_sweep else None
        place.last_event = iso(known.last_event.time) if known.last_event else None
        place.paused = sorted(pauses.paused(self._ledger))
        stopped = self._seen("the undone and contested keys", lambda: self._count_stopped(policy or Policy()))
        place.undone, place.contested = stopped or (None, None)

    def _published_policy(self, known: Deployment) -> Policy | None:
        try:
            return known.policy.parse() if known.policy else None
        except BadInput as error:
            self._place.problems.append(Problem("bad-policy", f"Upgrade this command, or mend and deploy: {error}"))
            return None

    def _count_stopped(self, policy: Policy) -> tuple[int, int]:
        """Count the undone keys and the contested keys, except on resources that `--resume` would never reach."""
        records = ((row.key, decode(row, Record)) for row in self._ledger.scan("child"))
        stopped = {id: (len(each.undone), len(each.contested)) for id, each in records if each.undone or each.contested}
        if not stopped:
            return 0, 0
        seen = self._context.cloud.observe(list(stopped), policy.roles)
        filtered = self._context.cloud.fetch([id for id in stopped if policy.filters_on(id)])
        if failures := seen.failures + filtered.failures:
            raise CloudError(failures[0].code, failures[0].message)
        matched = (child.id for child in filtered.children if policy.matching(child.id, child.tags))
        planned = (child.id for child in seen.children if child.role and not reason_to_skip(child, policy))
        followed = {*policy.pinned, *matched, *planned}
        counts = [count for id, count in stopped.items() if id in followed]
        return sum(undone for undone, _ in counts), sum(contested for _, contested in counts)

    def _probe(self, seconds: float) -> None:
        """Any answer that is written after the probe was sent will do, so two people can probe at once."""
        now, place, before = self._context.now, self._place, deployment.read(self._ledger)
        try:
            self._monitor.send(SyncRequest(probe=True).message())
        except CloudError as error:
            raise CloudError(error.code, f"The probe could not be sent. {error.message}", error.kind) from None
        say(f"{place.place}: waiting up to {seconds:g} s for the function to answer")
        end = now() + seconds
        while True:
            known = deployment.read(self._ledger)
            if known.answer and known.answer != before.answer:
                place.probe = checks = known.answer.checks
                place.problems += problems.of_answer(checks)
                untried = (check for check in checks if check.allowed is None and not check.failed)
                place.notes += (f"The function could not try to {check.action}. {check.detail}" for check in untried)
                return
            if known.heartbeat and known.heartbeat.error and known.heartbeat != before.heartbeat:
                return  # it crashed on the probe, and the heartbeat says why
            if now() >= end:
                waiting = self._seen("whether the probe was taken", self._monitor.waiting)
                place.problems.append(problems.of_silence(known, waiting, seconds, now()))
                return
            self._fleet.wait(min(POLL_SECONDS, end - now()))
            if stop := self._fleet.halt():
                raise stop

    def _seen(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except CloudError as error:
            self._place.notes.append(f"Could not see {what}. {error.message} ({error.code})")
            return None
