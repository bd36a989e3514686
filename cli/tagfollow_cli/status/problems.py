"""Which facts about a deployment are problems, and what to do about each. Pure."""

from collections.abc import Iterator, Sequence

from tagfollow.ledger.deployment import Deployment
from tagfollow.ledger.heartbeat import STALE_SECONDS, Check
from tagfollow.ledger.pauses import EVERYTHING
from tagfollow.monitor import Alarm, Problem
from tagfollow_cli.text import count, iso

from .report import Place

SWEEP_SECONDS = 6 * 3600  # as the alarm's default: a very large fleet takes several hourly runs
BACKLOG = 100
NOT_DEPLOYED = Problem("not-deployed", "There are VMs here and no deployment, so their tags do not follow. Deploy one.")


def of_functions(known: Deployment, now: float) -> Iterator[Problem]:
    beat = known.heartbeat
    if beat is None:
        yield Problem(
            "no-heartbeat",
            "No function has reported: none has run yet, or they are of release 1.0. `status --probe` tells which.",
        )
    elif beat.error:
        yield Problem("crashed", f"The functions could not start at {iso(beat.time)}. Mend and deploy: {beat.error}")
    elif now - beat.time > STALE_SECONDS:
        yield Problem("no-sweep", f"No sweep has begun since {iso(beat.time)}. Check its schedule, and read its log.")
    elif now - (since := known.last_sweep.time if known.last_sweep else beat.since or beat.time) > SWEEP_SECONDS:
        yield Problem("no-sweep", f"No sweep has reached the end of the fleet since {iso(since)}. Read its log.")


def of_facts(place: Place) -> Iterator[Problem]:
    if place.dry_run:
        yield Problem("dry-run", "The functions only report. To have them write, deploy a policy without dry_run.")
    if place.paused and EVERYTHING in place.paused:
        yield Problem("paused", "All writes are paused. `tagfollow unpause` ends that.")
    if held := [id for id in place.paused or () if id != EVERYTHING]:
        ids = ", ".join(held[:3]) + (f" and {len(held) - 3:,} more" if len(held) > 3 else "")
        yield Problem("paused", f"Writes are paused for {ids}. `tagfollow unpause` with an id ends its pause.")
    if place.undone:
        yield Problem(
            "undone", f"{count(place.undone, 'undone key')} will not follow until `tagfollow apply --resume`."
        )
    if place.contested:
        yield Problem(
            "contested",
            f"{count(place.contested, 'key')} stopped following, because another tool keeps removing what tagfollow "
            "writes. `tagfollow plan` lists them. Stop that tool, then run `tagfollow apply --resume`.",
        )
    if place.dead_letters:
        letters = count(place.dead_letters, "message")
        yield Problem("dead-letters", f"{letters} could not be handled. Find the cause in the log, then redrive.")
    if place.waiting and place.waiting > BACKLOG:
        advice = "If that does not fall, look in the log for crashes and throttling."
        yield Problem("backlog", f"{place.waiting:,} messages are waiting. {advice}")


def of_unread_rules(reasons: Sequence[str]) -> Iterator[Problem]:
    return (Problem("backups-unchecked", reason) for reason in reasons)


def of_alarms(alarms: Sequence[Alarm]) -> Iterator[Problem]:
    if not alarms:
        yield Problem("silent-alarms", "The deployment's alarms were not found. Deploy again.")
    if silent := sorted(alarm.name for alarm in alarms if not alarm.notifies):
        advice = "Deploy with a topic or an action group that reaches someone."
        yield Problem("silent-alarms", f"Nobody is notified by {', '.join(silent)}. {advice}")
    yield from (
        Problem("alarm", f"{alarm.name} has gone off. {alarm.complaint}") for alarm in alarms if alarm.complaint
    )


def of_answer(checks: Sequence[Check]) -> Iterator[Problem]:
    for check in checks:
        if check.allowed is False:
            advice = "Deploy again, or exempt their role from the rule that denies it."
            yield Problem("denied", f"The functions may not {check.action}. {advice} {check.detail}")
        elif check.failed:
            advice = "Check their network route and their rights, then probe again."
            yield Problem("probe-failed", f"The functions failed to {check.action}. {advice} {check.detail}")


def of_silence(known: Deployment, waiting: int | None, seconds: float, now: float) -> Problem:
    """Release 1.0 leaves no heartbeat, and takes a probe for a message that names no work."""
    may_be_old = known.heartbeat is None or now - known.heartbeat.time > STALE_SECONDS
    if may_be_old and waiting == 0:
        return Problem("too-old", "The function took the probe, and is too old to answer. Upgrade the deployment.")
    cause = "It may be too old to answer: upgrade it. Otherwise it is" if may_be_old else "It is"
    advice = f"{cause} stopped, behind a backlog or shut out of its ledger: read its log."
    return Problem("no-answer", f"The function did not answer within {seconds:g} s. {advice}")
