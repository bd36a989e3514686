"""One plan and one question for many scopes, of which one that fails stops no other."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import click

from tagfollow.cloud.protocol import Selection
from tagfollow.errors import BadInput, CloudError
from tagfollow.policy.file import PolicyText
from tagfollow.provider import Scope, Target
from tagfollow.report import Failure
from tagfollow_cli.fleet.connection import Connection
from tagfollow_cli.fleet.fleet import Fleet
from tagfollow_cli.fleet.run import FleetRun, following
from tagfollow_cli.render.output import Output
from tagfollow_cli.text import say

T = TypeVar("T", bound=Target)
R = TypeVar("R")


class Outcome(NamedTuple):
    done: Sequence[Scope] = ()
    failed: Sequence[str] = ()  # by label


class Rollout(Generic[T]):
    def __init__(self, targets: Iterable[T | Failure]) -> None:
        self.targets: list[T] = []  # those that have not failed
        self.failed: list[str] = []
        for target in targets:
            if isinstance(target, Failure):
                self._fail(target.resource, target.message)
            else:
                self.targets.append(target)
        self._stop_if_none_is_left()

    def each(self, step: Callable[[T], R]) -> dict[T, R]:
        """A target that fails is left out of every later step."""
        results = {}
        is_alone = len(self.targets) == 1 and not self.failed
        for target in self.targets:
            try:
                results[target] = step(target)
            except (BadInput, CloudError) as error:
                if is_alone:
                    raise
                self._fail(target.scope.label, error.message if isinstance(error, CloudError) else str(error))
        self.targets = list(results)
        self._stop_if_none_is_left()
        return results

    def plan(self, policy: PolicyText) -> None:
        unread = show_plan([target.scope for target in self.targets], policy)

        def insist_on_plan(target: T) -> None:
            if target.scope.label in unread:
                raise no_plan([target.scope.label])

        self.each(insist_on_plan)

    def confirm(self, summary: Callable[[T], Iterable[str]], *ending: str, yes: bool) -> None:
        lines = [line for target in self.targets for line in summary(target)]
        left_out = [f"Left out, for the reasons above: {', '.join(self.failed)}."] if self.failed else []
        confirm([*lines, *left_out, *ending], yes=yes)

    def outcome(self) -> Outcome:
        return Outcome([target.scope for target in self.targets], self.failed)

    def _fail(self, label: str, message: str) -> None:
        say(f"error: {label}: {message}")
        self.failed.append(label)

    def _stop_if_none_is_left(self) -> None:
        if not self.targets:
            raise unfinished(self.failed)


def unfinished(labels: Iterable[str]) -> CloudError:
    return CloudError("unfinished", f"It failed in {', '.join(labels)}. Mend the cause and run the same command again.")


def no_plan(labels: Iterable[str]) -> CloudError:
    return CloudError(
        "no-plan", f"It was not deployed, as {', '.join(labels)} could not be read. --no-plan goes on anyway."
    )


def show_plan(scopes: Iterable[Scope | Failure], text: PolicyText) -> list[str]:
    """Gives the scopes that could not be read. TAGFOLLOW_LEDGER is ignored: the functions use the deployment's."""
    fleet = Fleet(scopes, Connection.of(None, text), writes=False)
    report = FleetRun(fleet, Selection(), following(), "plan").plan(wait=False)
    if fleet.halt():
        raise click.Abort
    Output("table").report(report)
    policy = text.parse()
    if policy.dry_run:
        say("The policy is a dry run, so the functions will only log these changes.")
    elif report.changes:
        say(f"The hourly sweep will make these changes, on at most {policy.sweep_limit:,} resources each time.")
    return sorted({failure.place for failure in report.failures if failure.resource == failure.place})


def confirm(summary: Iterable[str], *, yes: bool) -> None:
    for line in summary:
        say(line)
    if yes:
        return
    if not sys.stdin.isatty():
        raise BadInput("there is no terminal on which to ask; read the above, then add --yes")
    click.confirm("Go on?", abort=True, err=True)
