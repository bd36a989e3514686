"""The subscriptions that the options choose."""

import logging
import os
from collections.abc import Iterator
from typing import Any

from azure.core.credentials import TokenCredential
from azure.identity import DefaultAzureCredential

from tagfollow.cloud.protocol import Cloud
from tagfollow.documents import dig
from tagfollow.errors import BadInput, CloudError
from tagfollow.ledger.store import Ledger
from tagfollow.monitor import Monitor
from tagfollow.provider import Place, PlaceOptions, Sought
from tagfollow.report import Failure

from . import ids
from .arm import names
from .arm.api import ArmApi
from .arm.cloud import Arm
from .ledger import TableLedger, table_at

logging.getLogger("azure").setLevel(logging.CRITICAL)  # it logs each credential that it tried; we say it in one line


class AzurePlace:
    def __init__(self, credential: TokenCredential, subscription: str, name: str = "") -> None:
        if not ids.split(f"/subscriptions/{subscription}").subscription:
            raise BadInput(f"--subscription {subscription} is not a subscription's id; `az account list` shows them")
        self._credential, self.label, self.name = credential, subscription.lower(), name
        self.arguments: tuple[str, ...] = ("--subscription", self.label)
        self.group = "tagfollow"  # the deployment's resource group

    def cloud(self, rate: float) -> Cloud:
        return Arm(ArmApi(self._credential, rate, self.label), rate)

    def find(self, name: str, sought: Sought) -> list[str]:
        api = ArmApi(self._credential, 1, self.label)
        found = names.resources_named(api, ids.VM, name)
        if sought != "vm":
            found += names.resources_named(api, ids.DISK, name)
        if sought == "container":
            found += names.groups_named(api, name)
            found += [ids.typed(self.label)] if names.is_same(self._ask_name(api), name) else []
        return found

    def _ask_name(self, api: ArmApi) -> str:
        """Return the subscription's name, or "" for a user who may read only some of its resource groups."""
        try:
            return self.name or names.subscriptions(api).get(self.label, "")
        except CloudError:
            return ""

    def stored_name(self) -> str:
        return f"azure:{self.label}"

    def monitor(self, ledger: Ledger) -> Monitor:
        from .monitor import AzureMonitor  # no other command needs the queue SDK

        return AzureMonitor(self._credential, self.stored_name().removeprefix("azure:"), ledger.name)

    def table(self, name: str) -> Ledger:
        return TableLedger(table_at(name, self._credential), self.label)

    def deployment(self) -> Ledger | None:
        path = f"/subscriptions/{self.label}/resourceGroups/{self.group}/providers/Microsoft.Storage/storageAccounts"
        try:
            accounts = list(ArmApi(self._credential, 1).list(path, "2023-01-01", dict[str, Any]))
        except CloudError as error:
            if error.code == "ResourceGroupNotFound":
                return None
            raise
        ours = [account for account in accounts if account["name"].startswith("tagfollow")]
        endpoints = dig(ours, "properties", "primaryEndpoints", "table")
        if len(endpoints) > 1:
            raise CloudError("ambiguous-ledger", f"The resource group {self.group} has several ledgers. Give --ledger.")
        return self.table(endpoints[0].rstrip("/") + "/tagfollow") if endpoints else None


def chosen_places(
    options: PlaceOptions, hint: str = "", credential: TokenCredential | None = None
) -> Iterator[Place | Failure]:
    """Yield the chosen subscriptions. They are listed, which gives their names, unless all are given by id."""
    credential = credential or DefaultAzureCredential()
    groups = list(dict.fromkeys(map(names.management_group_id, options.management_groups)))
    given, is_wide = list(options.subscriptions), options.all_subscriptions or bool(groups)
    if not (given or is_wide) and (default := os.environ.get("AZURE_SUBSCRIPTION_ID")):
        given = [default]
    listed: dict[str, names.Subscription] = {}
    if is_wide or not given or not all(map(_subscription_id, given)):
        try:
            listed = names.all_subscriptions(ArmApi(credential, 1))
        except CloudError as error:
            yield Failure.of("the list of subscriptions", error)
            return
    visible = names.usable(listed)
    chosen = [_subscription_id(text) or _named(text, visible) for text in given]
    if options.all_subscriptions:
        chosen += visible
    elif not (chosen or groups):
        chosen = _by_default(visible, hint)
    if not (chosen or groups):
        raise BadInput("this Azure identity can see no subscription")
    for group in groups:
        try:
            chosen += _under(group, ArmApi(credential, 1), disabled=listed.keys() - visible.keys())
        except CloudError as error:
            yield Failure.of(f"the management group {group}", error)
    yield from (AzurePlace(credential, id, visible.get(id, "")) for id in dict.fromkeys(chosen))


def _under(group: str, api: ArmApi, disabled: set[str]) -> list[str]:
    """Return the group's subscriptions. One that the caller cannot see is kept, to be reported as unread."""
    if found := [id for id in names.subscriptions_under(api, group) if id not in disabled]:
        return found
    raise CloudError("no-subscriptions", "It holds no subscription that is enabled.")


def _subscription_id(text: str) -> str:
    """Return the subscription's id, or "" for a name or the id of something inside a subscription."""
    id = ids.typed(text)
    return ids.split(id).subscription if id.count("/") == 2 else ""


def _named(name: str, visible: dict[str, str]) -> str:
    found = sorted(id for id in visible if names.is_same(visible[id], name))
    if len(found) > 1:
        raise BadInput(f"{len(found)} subscriptions are named {name}; give one of these ids: {', '.join(found)}")
    if not found:
        raise BadInput(
            f"--subscription {name} is not a subscription's id, nor the name of one that you can see; "
            "`az account list` shows them"
        )
    return found[0]


def _by_default(visible: dict[str, str], hint: str) -> list[str]:
    if len(visible) <= 1:
        return list(visible)
    if hint and any(names.is_same(name, hint) for name in visible.values()):
        return [_named(hint, visible)]
    raise BadInput(
        f"you can see {len(visible)} subscriptions; give --subscription, --management-group or --all-subscriptions"
    )
