"""The `apply` command that covers what the running command covers, for advice to build on."""

from pathlib import Path

import click
from click.core import ParameterSource
from msgspec.structs import asdict

from tagfollow.provider import ScopeOptions
from tagfollow_cli import clouds

_CARRIED_OVER = {*ScopeOptions.__struct_fields__, "vms", "groups", "roles", "ledger", "policy", "rate"}


def apply_command(chosen: ScopeOptions) -> tuple[str, ...]:
    """What came from the environment is left to it. Empty where events or a saved plan choose the scope."""
    context, values = click.get_current_context(), asdict(chosen)
    if "cloud" not in context.params or context.params.get("saved") is not None:
        return ()
    words = ["tagfollow", "apply", context.params["cloud"].name]
    for option in context.command.params:
        name, flag = option.name or "", option.opts[0]
        if name not in _CARRIED_OVER or context.get_parameter_source(name) is ParameterSource.ENVIRONMENT:
            continue
        value = values[name]
        if value and (name == "policy" or (name == "ledger" and not clouds.of_ledger(value))):
            value = _without_local_folder(value)
        for each in filter(None, value if isinstance(value, tuple) else [value]):
            words += [flag] if each is True else [flag, str(each)]
    return tuple(words)


def _without_local_folder(file: str) -> str:
    """Reports are passed on, so a file outside the working folder gets a placeholder, which fails if it is left in."""
    path, here = Path(file).expanduser().resolve(), Path.cwd().resolve()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else f"FOLDER/{path.name}"
