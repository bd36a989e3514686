"""The cloud, ledger, policy and clock that a run uses."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from tagfollow.cloud.protocol import Cloud
from tagfollow.ledger.store import Ledger
from tagfollow.model import Role
from tagfollow.planning.options import PlanOptions
from tagfollow.policy.model import Policy


class Mode(Enum):
    WRITE = auto()
    DRY_RUN = auto()  # neither a tag nor a record is written

    @classmethod
    def of(cls, *, dry_run: bool) -> "Mode":
        return cls.DRY_RUN if dry_run else cls.WRITE


class Context(Struct, frozen=True):
    """One place: an account and region, or a subscription."""

    cloud: Cloud
    ledger: Ledger
    policy: Policy
    settle: float
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(self.now(), UTC).date()

    @property
    def options(self) -> PlanOptions:
        """The options of a run that adds nothing to the policy. Raises `CloudError` if the account is unknown."""
        account = self.cloud.account if self.policy.names_accounts else ""
        return PlanOptions(self.policy, self.cloud.rules, account=account, today=self.today)

    def following(self, roles: tuple[Role, ...]) -> "Context":
        """Return the context with these roles, if any, in place of those that the policy follows."""
        return replace(self, policy=replace(self.policy, follow=roles, detached_disks=False)) if roles else self
