"""Reading one region's rules from AWS Backup, Data Lifecycle Manager and Recycle Bin."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from botocore.config import Config

from tagfollow.cloud.backup_rules import BackupRules, Rule
from tagfollow.errors import CloudError
from tagfollow_aws.sdk import ONE_TRY, Clients, errors

from .rules import RETAINED_TYPES, lifecycle_rule, retention_rule, selection_rule

# A network that reaches EC2 through a VPC endpoint often drops the packets for every other service.
_SHORT_TIMEOUTS = ONE_TRY.merge(Config(connect_timeout=2, read_timeout=3))
_RETRY_SECONDS = 0.5
KEEP_SECONDS = 3600
KEEP_INCOMPLETE_SECONDS = 300  # a brief outage then leaves only a short gap, and a lasting one costs few calls


class Service(NamedTuple):
    title: str
    permissions: str
    rules: Callable[[Clients, Callable[[], str]], Iterator[Rule]]

    def read(self, clients: Clients, account_arn: Callable[[], str]) -> Iterator[Rule]:
        try:
            with errors():
                yield from self.rules(clients, account_arn)
        except (LookupError, TypeError, AttributeError, ValueError):  # botocore accepts any reply with status 200
            raise CloudError("bad-reply", "The reply is not in the service's format.") from None


def _selections(clients: Clients, account_arn: Callable[[], str]) -> Iterator[Rule]:
    backup = clients("backup", config=_SHORT_TIMEOUTS)
    prefix = ""
    for plan in _read(_list, backup, "list_backup_plans", "BackupPlansList"):
        id = plan["BackupPlanId"]
        for entry in _unless_deleted(_list, backup, "list_backup_selections", "BackupSelectionsList", BackupPlanId=id):
            if reply := _unless_deleted(backup.get_backup_selection, BackupPlanId=id, SelectionId=entry["SelectionId"]):
                prefix = prefix or _volume_arn_prefix(account_arn(), backup.meta.region_name)
                yield selection_rule(reply["BackupSelection"], plan.get("BackupPlanName", id), prefix)


def _lifecycle_policies(clients: Clients, account_arn: Callable[[], str]) -> Iterator[Rule]:
    dlm = clients("dlm", config=_SHORT_TIMEOUTS)
    for entry in _read(dlm.get_lifecycle_policies, State="ENABLED")["Policies"]:  # it has no pages
        reply = _unless_deleted(dlm.get_lifecycle_policy, PolicyId=entry["PolicyId"])
        if reply and (rule := lifecycle_rule(reply["Policy"])):
            yield rule


def _retention_rules(clients: Clients, account_arn: Callable[[], str]) -> Iterator[Rule]:
    rbin = clients("rbin", config=_SHORT_TIMEOUTS)
    for resource_type in RETAINED_TYPES:
        try:
            entries = _read(_list, rbin, "list_rules", "Rules", ResourceType=resource_type)
        except CloudError as error:
            if error.code != "ValidationException":
                raise
            continue  # Recycle Bin does not have this type in this region
        for entry in entries:
            if reply := _unless_deleted(rbin.get_rule, Identifier=entry["Identifier"]):
                yield retention_rule(reply)


SERVICES = (
    Service(
        "AWS Backup", "backup:ListBackupPlans, backup:ListBackupSelections and backup:GetBackupSelection", _selections
    ),
    Service("Data Lifecycle Manager", "dlm:GetLifecyclePolicies and dlm:GetLifecyclePolicy", _lifecycle_policies),
    Service("Recycle Bin", "rbin:ListRules and rbin:GetRule", _retention_rules),
)


class RuleCache:
    """The rules of one account and region, which are read when first needed and again when they have grown old."""

    def __init__(self, clients: Clients, account_arn: Callable[[], str]) -> None:
        self._clients, self._account_arn = clients, account_arn
        self._rules, self._expires = BackupRules(), 0.0

    def current(self) -> BackupRules:
        if (now := time.time()) >= self._expires:
            self._rules = read_rules(self._clients, self._account_arn)
            self._expires = now + (KEEP_INCOMPLETE_SECONDS if self._rules.unread else KEEP_SECONDS)
        return self._rules


def read_rules(clients: Clients, account_arn: Callable[[], str]) -> BackupRules:
    rules, unread = [], []
    for service in SERVICES:
        try:
            for rule in service.read(clients, account_arn):
                rules.append(rule)  # one at a time, to keep those that were read before an error
        except CloudError as error:
            unread.append(
                f"The rules of {service.title} could not be read ({str(error).rstrip('.')}), so only key names "
                f"decide which changes are held back. Reading them needs {service.permissions}."
            )
    return BackupRules(tuple(rules), tuple(unread))


def _volume_arn_prefix(caller: str, region: str) -> str:
    _, partition, _, _, account, *_ = caller.split(":")
    return f"arn:{partition}:ec2:{region}:{account}:volume/"


def _list(client: Any, operation: str, items: str, **options: str) -> list[Any]:
    return [item for page in client.get_paginator(operation).paginate(**options) for item in page[items]]


def _unless_deleted(read: Callable[..., Any], *arguments: Any, **options: str) -> Any:
    """Return the result of the read, or an empty one if the item was deleted after it was listed."""
    try:
        return _read(read, *arguments, **options)
    except CloudError as error:
        if error.code != "ResourceNotFoundException":
            raise
        return ()


def _read(read: Callable[..., Any], *arguments: Any, **options: str) -> Any:
    """Read, and retry once if throttled. A time-out is not retried, because an event or a report is waiting."""
    try:
        with errors():
            return read(*arguments, **options)
    except CloudError as error:
        if error.kind != "transient":
            raise
    time.sleep(_RETRY_SECONDS)
    with errors():
        return read(*arguments, **options)
