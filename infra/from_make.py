"""Turns a target of deploy.mk and its NAME=VALUE settings into a tagfollow command, and runs that."""

import shlex
import sys
from collections.abc import Iterator, Sequence

import msgspec

from tagfollow.errors import BadInput, CloudError
from tagfollow_cli.deploy.parameters import listed, refuse_unknown
from tagfollow_cli.deploy.programs import az
from tagfollow_cli.main import main
from tagfollow_cli.text import say

_DEPLOYING = ("POLICY", "YES", "PAUSED", "PLAN", "PROBE")
SETTINGS = {
    "deploy-aws": (*_DEPLOYING, "REGIONS", "TRAIL"),
    "deploy-stackset": (*_DEPLOYING, "REGIONS", "UNITS", "PLAN_ROLE"),
    "deploy-azure": (*_DEPLOYING, "SUBSCRIPTION", "LOCATION"),
    "remove-aws": ("YES", "REGIONS", "DELETE_LEDGER"),
    "remove-stackset": ("YES", "REGIONS"),
    "remove-azure": ("YES", "SUBSCRIPTION", "DELETE_LEDGER"),
}


def arguments(target: str, words: Sequence[str]) -> list[str]:
    """Names in capitals are options, and the others are a template's parameters."""
    given = {name: value for name, _, value in (word.partition("=") for word in words)}
    # Make takes any name, so a slip such as PAUSE=1 is caught here.
    refuse_unknown(filter(str.isupper, given), SETTINGS[target])
    verb, _, kind = target.partition("-")
    if verb == "deploy" and "POLICY" not in given:
        raise BadInput("give the policy as POLICY=FILE; examples/policies/ has some to start from")
    options = [word for name, value in given.items() for word in _options(name, value)]
    if kind == "azure":  # az chooses it, as by default or by name
        named = ("--subscription", given["SUBSCRIPTION"]) if "SUBSCRIPTION" in given else ()
        options += ["--subscription", az("account", "show", *named)["id"]]
    return [verb, *(["aws", "--stackset"] if kind == "stackset" else [kind]), *options]


def _options(name: str, value: str) -> Iterator[str]:
    if name.isupper() and not value.strip(" ,"):
        raise BadInput(f"{name} is empty")  # an unset shell variable must not choose the default target
    flag = name.lower().replace("_", "-")
    match name:
        case "YES" | "PAUSED" | "TRAIL" | "DELETE_LEDGER":
            yield from [f"--{flag}"] if _is_on(name, value) else []
        case "PLAN" | "PROBE":
            yield from [] if _is_on(name, value) else [f"--no-{flag}"]
        case "REGIONS" if value == "all":
            yield "--all-regions"
        case "REGIONS" | "UNITS":
            yield from (f"--{flag.removesuffix('s')}={item}" for item in listed(value))
        case "POLICY" | "LOCATION" | "PLAN_ROLE":
            yield f"--{flag}={value}"
        case "SUBSCRIPTION":
            pass
        case _:
            yield from ("--set", f"{name}={value}")


def _is_on(name: str, value: str) -> bool:
    try:
        return msgspec.convert(value, bool, strict=False)
    except msgspec.ValidationError:
        raise BadInput(f"{name} must be 1 or 0") from None


def run(target: str, words: Sequence[str]) -> None:
    try:
        sys.argv = ["tagfollow", *arguments(target, words)]
    except (BadInput, CloudError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
    say(shlex.join(sys.argv))
    say("Under make, options are settings: YES=1 for --yes, PLAN=0 for --no-plan, NAME=VALUE for --set.")
    main()


if __name__ == "__main__":
    run(sys.argv[1], sys.argv[2:])
