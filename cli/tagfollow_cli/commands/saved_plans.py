"""Saves a plan with the options that made it, and applies a saved plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tagfollow.cloud.kinds import choosable_roles
from tagfollow.cloud.protocol import Selection
from tagfollow.engine.approval import stale
from tagfollow.engine.context import Mode
from tagfollow.errors import BadInput, CloudError
from tagfollow.policy.file import given_policy
from tagfollow.policy.model import digest
from tagfollow.provider import Place, Provider
from tagfollow.report import Change, Failure
from tagfollow_cli.fleet.connection import NO_LEDGER
from tagfollow_cli.fleet.fleet import Fleet
from tagfollow_cli.fleet.plan_file import SavedOptions, SavedPlace, SavedPlan, read_plan, write_plan
from tagfollow_cli.fleet.report import FleetReport
from tagfollow_cli.fleet.run import Job, run

from .options import Options

_OUT_OF_REACH = "This change was approved, but these options and credentials do not reach its place."


def save_plan(path: str, cloud: Provider, chosen: Options, job: Job, report: FleetReport) -> None:
    selection = job.selection.vms, job.selection.groups, job.selection.roles
    credentials = chosen.profiles, chosen.assume_roles, chosen.all_accounts
    options = SavedOptions(*selection, job.take_over, job.resume, *credentials, chosen.ledger, chosen.policy)
    saved_places = [
        SavedPlace(
            place.label,
            place.stored_name(),
            context.cloud.name,
            None if context.ledger is NO_LEDGER else context.ledger.name,
            digest(context.policy),
        )
        for place, context in job.fleet.contexts.items()
    ]
    write_plan(path, SavedPlan(1, report.run, cloud.name, options, saved_places, report.changes))


def apply_plan(path: str, cloud: Provider, given: Options, take_over: tuple[str, ...], resume: bool) -> FleetReport:
    _refuse_what_the_file_decides(given, take_over, resume)
    plan = read_plan(path, cloud.name)
    saved = plan.options
    if unknown := [role for role in saved.roles if role not in choosable_roles()]:
        raise BadInput(f"{path}: follows {unknown[0]!r}, which this release does not know")
    changes: dict[str, list[Change]] = defaultdict(list)
    for change in plan.changes:
        changes[change.place].append(change)
    # A place with no ledger and nothing to change is only one of many that `--all-regions` looked at.
    saved_places = {each.id: each for each in plan.places if each.ledger or each.place in changes}

    chosen = _with_saved(given, saved)
    places = chosen.places(cloud, homes=[each.home for each in saved_places.values()]) if saved_places else ()
    fleet = Fleet(_among(places, saved_places), chosen.connection(), writes=True)
    for place, context in fleet.contexts.items():
        if (planned := saved_places[place.stored_name()].policy) != (present := digest(context.policy)):
            raise BadInput(
                f"{path}: was planned under another policy ({planned}) than {place.label} has ({present}). "
                "Give the same --policy, or plan again."
            )

    approved = {place: changes.pop(saved_places[place.stored_name()].place, []) for place in fleet.contexts}
    selection = Selection(saved.vms, saved.groups, saved.roles)
    job = Job(fleet, selection, "apply", take_over=saved.take_over, resume=saved.resume, approved=approved)
    report = run(job, Mode.WRITE)
    report.findings += [stale(change, _OUT_OF_REACH) for rest in changes.values() for change in rest]
    return report


def _refuse_what_the_file_decides(given: Options, take_over: tuple[str, ...], resume: bool) -> None:
    flags = {
        "--take-over": take_over,
        "--resume": resume,
        "--follow": given.roles,
        "--vm": given.vms,
        "--resource-group": given.groups,
    }
    if flag := next((flag for flag, value in flags.items() if value), None):
        raise BadInput(f"{flag} comes from the saved plan; give it to `plan --out`, not to `apply --plan`")


def _with_saved(given: Options, saved: SavedOptions) -> Options:
    """Return the options, with the saved plan's in place of those that were not given again."""
    if not (given.profiles or given.assume_roles or given.all_accounts):
        given = replace(
            given, profiles=saved.profiles, assume_roles=saved.assume_roles, all_accounts=saved.all_accounts
        )
    policy = given.policy if given_policy(given.policy) else saved.policy
    return replace(given, ledger=given.ledger or saved.ledger, policy=policy)


def _among(places: Iterable[Place | Failure], saved_places: dict[str, SavedPlace]) -> Iterator[Place | Failure]:
    """Nothing is written, or even recorded, in a place that was not planned."""
    for place in places:
        if isinstance(place, Failure):
            yield place
            continue
        try:
            if place.stored_name() in saved_places:
                yield place
        except CloudError as error:
            yield Failure.of(place.label, error)
