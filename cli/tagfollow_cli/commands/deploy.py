"""`deploy` and `remove`: put the functions in the cloud, and take them out."""

import sys
import time
from typing import Any

import click

from tagfollow.documents import read_file
from tagfollow.errors import BadInput
from tagfollow.policy.file import MAX_BYTES, PolicyText
from tagfollow.provider import Provider
from tagfollow.report import new_run
from tagfollow_cli.deploy import aws, azure, azure_removal, stackset
from tagfollow_cli.deploy.request import Deployment, Removal
from tagfollow_cli.deploy.rollout import unfinished
from tagfollow_cli.deploy.verification import functions_work
from tagfollow_cli.fleet.status import PROBE_SECONDS

from . import options
from .options import Options

DEPLOYERS = {"aws": aws.deploy, "azure": azure.deploy, "stackset": stackset.deploy}
REMOVERS = {"aws": aws.remove, "azure": azure_removal.remove, "stackset": stackset.remove}
# The options that only some kinds of deployment have.
ONLY_FOR = {
    "as_stackset": ("stackset",),
    "trail": ("aws",),
    "units": ("stackset",),
    "plan_role": ("stackset",),
    "location": ("azure",),
    "workspace": ("azure",),
    "delete_ledger": ("aws", "azure"),
}


def _parameters(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise BadInput(f"--set {pair} has no value; give NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


SET = click.option(
    "--set",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parameters,
    help="A parameter of the template. Repeatable.",
)
STACKSET = click.option("--stackset", "as_stackset", is_flag=True, help="AWS: one StackSet for an organisation.")


@click.command()
@options.CLOUD
@click.option("--policy", "policy_file", required=True, metavar="FILE", help="TOML or JSON. An upgrade needs it too.")
@options.PLACES
@click.option("--paused", is_flag=True, help="Pause all writes until `tagfollow unpause`.")
@SET
@click.option("--trail", is_flag=True, help="AWS: add a CloudTrail trail where none is logging.")
@STACKSET
@click.option("--unit", "units", multiple=True, metavar="ID", help="The StackSet's organisational unit. Repeatable.")
@click.option("--plan-role", metavar="NAME", help="The role as which a StackSet's plan reads each account.")
@click.option("--location", metavar="NAME", help="Azure, the first time: a region with the Flex Consumption plan.")
@click.option("--workspace", metavar="ID", help="Azure: an existing Log Analytics workspace to log to.")
@click.option("--plan/--no-plan", default=True, help="Show the policy's plan first.")
@click.option("--probe/--no-probe", default=True, help="End with `status --probe`. Exit 3 if a function does not work.")
@click.option(
    "--wait",
    type=click.IntRange(0, 3600),
    default=PROBE_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the probe's answer.",
)
@options.YES
def deploy(
    cloud: Provider,
    policy_file: str,
    paused: bool,
    parameters: dict[str, str],
    trail: bool,
    as_stackset: bool,
    units: tuple[str, ...],
    plan_role: str | None,
    location: str | None,
    workspace: str | None,
    plan: bool,
    probe: bool,
    wait: int,
    yes: bool,
    **given: Any,
) -> None:
    """Show the plan, ask, deploy or upgrade the functions, and check that they work.

    A region or subscription that fails stops no other. Run the same command again to finish.

    \b
    Examples:
      tagfollow deploy aws --policy policy.toml --region eu-west-1 --paused
      tagfollow deploy azure --policy policy.toml --management-group shop --location westeurope
    """
    chosen, kind = _checked(cloud, given, as_stackset)
    policy = PolicyText(read_file(policy_file, MAX_BYTES), policy_file)
    policy.parse()
    request = Deployment(
        policy=policy,
        parameters=parameters,
        pause_token=new_run(time.time()) if paused else "",
        plan=plan,
        yes=yes,
        trail=trail,
        units=tuple(dict.fromkeys(units)),
        plan_role=plan_role,
        location=location,
        workspace=workspace,
    )
    outcome = DEPLOYERS[kind](cloud, chosen, request)
    work = functions_work(outcome.done, wait) if probe and outcome.done else True
    if outcome.failed:
        raise unfinished(outcome.failed)
    if not work:
        sys.exit(3)


@click.command()
@options.CLOUD
@options.PLACES
@STACKSET
@SET
@click.option("--delete-ledger", is_flag=True, help="Delete the ledger too, which undo and release need.")
@options.YES
def remove(
    cloud: Provider, as_stackset: bool, parameters: dict[str, str], delete_ledger: bool, yes: bool, **given: Any
) -> None:
    """List what a deployment made, ask, and delete it. Every tag stays, and so does the ledger.

    \b
    Examples:
      tagfollow remove aws --region eu-west-1
      tagfollow remove azure --delete-ledger
    """
    chosen, kind = _checked(cloud, given, as_stackset)
    outcome = REMOVERS[kind](cloud, chosen, Removal(parameters=parameters, delete_ledger=delete_ledger, yes=yes))
    if outcome.failed:
        raise unfinished(outcome.failed)


def _checked(cloud: Provider, given: dict[str, Any], as_stackset: bool) -> tuple[Options, str]:
    """The scope options, and the kind of deployment."""
    chosen = Options(**given)
    chosen.refuse_other_clouds_options(cloud)
    kind = "stackset" if as_stackset and cloud.name == "aws" else cloud.name
    context = click.get_current_context()
    for option in context.command.params:
        if option.name not in ONLY_FOR:
            continue
        value = context.params[option.name]
        if "" in (value if isinstance(value, tuple) else [value]):
            raise BadInput(f"{option.opts[0]} is empty")
        if value and kind not in ONLY_FOR[option.name]:
            raise BadInput(f"{option.opts[0]} is not an option for {kind.replace('stackset', 'aws --stackset')}")
    return chosen, kind
