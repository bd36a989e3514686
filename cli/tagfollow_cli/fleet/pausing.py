"""Setting a pause on one thing, and finding out whether that stops what the user meant."""

import time
from contextlib import suppress
from functools import partial

from tagfollow.cloud.kinds import KINDS
from tagfollow.engine.context import Context
from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger import heartbeat, pauses
from tagfollow.ledger.deployment import stored_policy
from tagfollow.ledger.store import Ledger
from tagfollow.policy.file import given_policy
from tagfollow.policy.model import Policy
from tagfollow.provider import NamedResource
from tagfollow.report import Failure, Report

from .sqlite_ledger import SqliteLedger

_NEVER_WRITTEN = "It is no VM, follows none and has no pin, so pausing it would stop nothing. Nothing was stored."


class TargetedPause:
    """`general` is the command that pauses everything in this place, and `policy` the file that --policy names."""

    def __init__(self, context: Context, target: NamedResource, general: str, policy: str | None) -> None:
        self._cloud, self._ledger = context.cloud, context.ledger
        self._target, self._general, self._policy = target, general, policy

    def set(self, report: Report) -> None:
        """A pause that may stop something is stored, even where the report says that it cannot be relied on."""
        id = self._target.id
        try:
            attached = self._look()
        except CloudError as error:
            pauses.pause(self._ledger, [id], time.time())
            message = f"The pause is stored, but the id could not be checked. {error.message}"
            report.failures.append(Failure(id, None, error.code, message))
            return
        if attached is None:
            report.missing.append(id)
        elif not self._can_be_written():
            report.failures.append(Failure(id, None, "never-written", _NEVER_WRITTEN))
        else:
            pauses.pause(self._ledger, [id], time.time())
            if gap := self._gap_in_old_functions(attached):
                message = (
                    f"The pause is stored, but functions of release 1.0 go on writing {gap}, and none of a later "
                    f"release has run here in the last three hours. To stop every write: {self._general}"
                )
                report.failures.append(Failure(id, None, "functions-too-old", message))

    def _look(self) -> tuple[str, ...] | None:
        """A VM's disks and interfaces. None if the target is not in this place."""
        id = self._target.id
        if not self._cloud.owns_pin(id):
            return None
        if self._target.is_vm:
            vm = self._cloud.parents([id]).get(id)
            if isinstance(vm, CloudError):
                raise vm
            return (*vm.disks, *vm.interfaces) if vm else None
        seen = self._cloud.fetch([id])
        if seen.failures:
            raise CloudError(seen.failures[0].code, seen.failures[0].message)
        return None if seen.missing else ()

    def _can_be_written(self) -> bool:
        """Whoever names a VPC or a scale set means the VMs in it, which no pause of it would reach."""
        id, _, is_vm, is_container = self._target
        if is_vm or is_container or self._cloud.supports_role(id, KINDS):
            return True
        return id in self._pinned() or any(policy.filters_on(id) for policy in self._policies())

    def _gap_in_old_functions(self, attached: tuple[str, ...]) -> str | None:
        if _has_no_old_functions(self._ledger):
            return None
        if self._target.is_container:
            return "to what is in a paused resource group or subscription"
        pinned = sorted(self._pinned().intersection(attached)) if attached else []
        return f"the pin on {', '.join(pinned)}" if pinned else None

    def _pinned(self) -> frozenset[str]:
        """By the deployment's policy, the command's, or an earlier one whose tags are still to be removed."""
        named = (id for policy in self._policies() for id in policy.pinned)
        return frozenset((*named, *(row.key for row in self._ledger.scan("pin"))))

    def _policies(self) -> list[Policy]:
        policies = []
        for read in (partial(stored_policy, self._ledger), partial(given_policy, self._policy)):
            with suppress(BadInput):  # a broken policy must not keep anyone from pausing
                policies += [text.parse()] if (text := read()) else []
        return policies


def _has_no_old_functions(ledger: Ledger) -> bool:
    """After a long silence, an older release may have been put back."""
    if isinstance(ledger, SqliteLedger):  # no function uses a file
        return True
    beat = heartbeat.latest(ledger)
    return beat is not None and time.time() - beat.time <= heartbeat.STALE_SECONDS
