"""Reading CloudFormation stacks, and creating and deleting them with the SAM CLI."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tagfollow.deploy.programs import UV, run, temporary_folder
from tagfollow.errors import CloudError
from tagfollow_aws.places import AwsPlace
from tagfollow_aws.sdk import errors

PACKAGE = "aws-sam-cli==1.170.0"


def stack_parameters(place: AwsPlace, stack: str) -> dict[str, str] | None:
    """Return the stack's parameters, or None if there is no such stack."""
    try:
        with errors():
            (found,) = place.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
    except CloudError as error:
        if error.code == "ValidationError" and "does not exist" in error.message:
            return None
        raise
    return {item["ParameterKey"]: item["ParameterValue"] for item in found.get("Parameters", ())}


def deploy(place: AwsPlace, stack: str, template: Path, overrides: Mapping[str, str], *options: str) -> None:
    """Create or update a stack. A parameter that is not overridden keeps its present value."""
    pairs = " ".join('{}="{}"'.format(name, value.replace('"', r"\"")) for name, value in overrides.items())
    options += ("--no-confirm-changeset", "--no-fail-on-empty-changeset", "--parameter-overrides", pairs)
    _run_sam(place, "deploy", stack, "--template-file", str(template), *options)


def delete(place: AwsPlace, stack: str) -> None:
    _run_sam(place, "delete", stack, "--no-prompts")


def _run_sam(place: AwsPlace, verb: str, stack: str, *options: str) -> None:
    """Run the user's sam, or one from uv's cache. SAM pins its own boto3, so it cannot be a dependency."""
    installed = shutil.which("sam")
    program = [installed] if installed else [*UV, "tool", "run", "--python", sys.executable, "--from", PACKAGE, "sam"]
    profile, variables = _credentials(place)
    command = [*program, verb, "--stack-name", stack, "--region", place.region, *profile, *options]
    with temporary_folder() as empty:  # so that sam does not find the user's samconfig.toml
        run(f"sam {verb}", command, variables | {"SAM_CLI_TELEMETRY": "0"}, empty)


def _credentials(place: AwsPlace) -> tuple[list[str], dict[str, str]]:
    """Return the options and environment variables that make sam act in this place's account.

    sam renews a profile's credentials itself. It cannot assume a role, so it is given the role's credentials.
    """
    chosen_by = dict(zip(place.arguments[::2], place.arguments[1::2], strict=True))
    if "--assume-role" not in chosen_by:
        return ["--profile", chosen_by["--profile"]] if "--profile" in chosen_by else [], {}
    credentials: Any = place.session.get_credentials()
    with errors():
        role = credentials.get_frozen_credentials()
    return [], {
        "AWS_ACCESS_KEY_ID": role.access_key,
        "AWS_SECRET_ACCESS_KEY": role.secret_key,
        "AWS_SESSION_TOKEN": role.token,
        "AWS_SECURITY_TOKEN": role.token,  # the older name, which botocore prefers where it is set
    }
