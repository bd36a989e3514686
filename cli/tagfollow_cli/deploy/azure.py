"""One deployment in each chosen Azure subscription."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tagfollow.errors import BadInput, CloudError
from tagfollow.policy.file import PolicyText
from tagfollow.policy.pin_forms import is_arm_type
from tagfollow.provider import Provider, ScopeOptions
from tagfollow_cli.text import say

from . import bundle
from .files import AZURE_TEMPLATE
from .parameters import SWITCHES, listed, refuse_unknown
from .programs import az, scratch
from .publication import publish
from .request import Deployment
from .rollout import Outcome, Rollout
from .subscription import NAME, Subscription, is_ours, subscriptions

FILTER_TYPES = "pinFilterTypes"
ROLE_SECONDS = 120
LEDGER_TRIES = 20  # ten minutes, which is how long Azure says that a role assignment may take
_WORKSPACE = re.compile(
    r"/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\.OperationalInsights/workspaces/[^/]+", re.I
)


class Change(NamedTuple):
    values: dict[str, Any]  # of the template's parameters
    summary: list[str]


def settable() -> list[str]:
    """The parameters that neither the policy nor an option decides."""
    decided = {"policyText", "startPaused", "location", "existingSystemTopicId", "existingWorkspaceId", FILTER_TYPES}
    decided.update(switch.azure for switch in SWITCHES if switch.azure)
    return [name for name in _types() if name not in decided]


def deploy(cloud: Provider, options: ScopeOptions, request: Deployment) -> Outcome:
    refuse_unknown(request.parameters, settable())
    given = {name: _typed(name, text) for name, text in request.parameters.items()} | _of_policy(request.policy)
    given |= {"startPaused": request.pause_token} if request.pause_token else {}
    given |= {"existingWorkspaceId": _workspace(request.workspace)} if request.workspace else {}
    rollout = Rollout(subscriptions(cloud, options))
    changes = rollout.each(lambda subscription: _change(subscription, request, given))
    if request.plan:
        rollout.plan(request.policy)
    rollout.confirm(lambda subscription: changes[subscription].summary, yes=request.yes)
    with scratch() as folder:
        code = folder / "code.zip"
        bundle.build("azure", code)
        rollout.each(lambda subscription: _deploy_to(subscription, changes[subscription].values, code, request.policy))
    return rollout.outcome()


def _change(subscription: Subscription, request: Deployment, given: dict[str, Any]) -> Change:
    before = {name: value for name, value in subscription.last_deployment().items() if name in _types()}
    values = before | given
    group = values["resourceGroupName"] = subscription.find_group(before, request.parameters)
    subscription.use_group(group)
    values["location"] = _location(subscription, request.location, before.get("location"))
    values["existingSystemTopicId"] = _foreign_topic(subscription, group)
    # Whoever deploys must reach the ledger, to publish the policy.
    values["operatorPrincipalIds"] = sorted({*values.get("operatorPrincipalIds", ()), subscription.caller()})
    changed = {name: value for name, value in values.items() if value != before.get(name) and (before or value)}
    lines = [f"  {name} = {json.dumps(value)}" for name, value in changed.items() if name != "policyText"]
    return Change(values, [f"{subscription.title}: {'upgrade' if before else 'deploy'}", *lines])


def _deploy_to(subscription: Subscription, values: dict[str, Any], code: Path, policy: PolicyText) -> None:
    file = code.with_name("parameters.json")
    file.write_text(json.dumps({"parameters": {name: {"value": value} for name, value in values.items()}}))
    say(f"{subscription.title}: deploying the template. This takes some minutes.")
    where = ("--name", NAME, "--location", values["location"], "--template-file", str(AZURE_TEMPLATE))
    result = _twice(lambda: subscription.az("deployment sub create", *where, "--parameters", f"@{file}"))
    outputs = {name: item["value"] for name, item in result["properties"]["outputs"].items()}
    say(f"{subscription.title}: uploading the code.")
    app = ("--resource-group", values["resourceGroupName"], "--name", outputs["functionAppName"])
    # Unless it is told not to, az has Azure build a Python app again, and the bundle is already complete.
    upload = ("--src", str(code), "--build-remote", "false")
    _twice(lambda: subscription.az("functionapp deployment source config-zip", *app, *upload))
    ledger = subscription.scope.table(outputs["ledger"])
    publish(subscription.title, ledger, policy, values.get("startPaused", ""), LEDGER_TRIES)


def _types() -> dict[str, str]:
    return dict(re.findall(r"^param (\w+) (\S+)", AZURE_TEMPLATE.read_text(encoding="utf-8"), re.MULTILINE))


def _of_policy(text: PolicyText) -> dict[str, Any]:
    policy = text.parse()
    switches = {switch.azure: switch.is_on(policy) for switch in SWITCHES if switch.azure}
    types = sorted(pins[0].match.type for type, pins in policy.filters.items() if is_arm_type(type))
    return {"policyText": text.text, FILTER_TYPES: types, **switches}


def _typed(name: str, text: str) -> Any:
    type = _types()[name]
    if type in ("string", "string[]"):
        return text if type == "string" else list(listed(text))
    try:
        return json.loads(text)
    except ValueError:
        raise BadInput(f"{name} is of the type {type}, and {text!r} is not that in JSON") from None


def _workspace(id: str) -> str:
    if not _WORKSPACE.fullmatch(id):
        raise BadInput(
            f"--workspace {id} is not a workspace's resource id; "
            "`az monitor log-analytics workspace list --query [].id` shows them"
        )
    return str(az("resource", "show", "--ids", id)["id"])


def _location(subscription: Subscription, given: str | None, present: str | None) -> str:
    """Left to ARM, a bad one would fail only at the app, after the locked storage account and the workspace exist."""
    if not (wanted := given or present):
        raise BadInput("no earlier deployment is on record; give --location, a region with the Flex Consumption plan")
    name = _short(wanted)
    if present and _short(present) != name:
        raise BadInput(f"the deployment is in {present}; to move it, first remove it and its ledger")
    offered = sorted(_short(each["name"]) for each in subscription.az("functionapp list-flexconsumption-locations"))
    if name not in offered:
        advice = f"use one of: {', '.join(offered)}" if offered else "no region of this subscription has it"
        raise BadInput(f"{wanted} lacks the Flex Consumption plan; {advice}")
    return present or name


def _short(location: str) -> str:
    """Azure takes West Europe for westeurope."""
    return location.replace(" ", "").lower()


def _foreign_topic(subscription: Subscription, group: str) -> str:
    topic = subscription.topic()
    if topic is None or is_ours(topic, group):
        return ""
    if "systemassigned" not in (topic.get("identity") or {}).get("type", "").lower():
        raise BadInput(
            f"the subscription's system topic {topic['id']} needs a system-assigned identity to reach the queue; "
            "have its owner turn that on, under Identity in the portal"
        )
    return str(topic["id"])


def _twice(step: Callable[[], Any]) -> Any:
    """A role that was assigned moments ago may not work yet, and each service words that in its own way."""
    try:
        return step()
    except CloudError as error:
        if "InvalidTemplate" in error.message:
            raise
        say(error.message)
        say(f"New roles can be slow to apply, so this is tried once more in {ROLE_SECONDS} s.")
        time.sleep(ROLE_SECONDS)
        return step()
