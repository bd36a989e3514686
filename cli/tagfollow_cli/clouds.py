"""Load each cloud's provider, and find the cloud that a name or an event belongs to."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

from tagfollow.provider import Provider

MODULES = {"aws": "tagfollow_aws.provider", "azure": "tagfollow_azure.provider"}


@cache
def load(name: str) -> Provider:
    provider: Provider = import_module(MODULES[name]).PROVIDER
    return provider


def providers() -> Iterator[Provider]:
    return map(load, MODULES)


def of_event(event: Any) -> Provider | None:
    return _find(lambda cloud: isinstance(event, dict) and cloud.owns_event(event))


def of_ledger(name: str) -> Provider | None:
    """Return the cloud that stores this ledger, or None for a file."""
    return _find(lambda cloud: cloud.owns_ledger(name))


def of_id(name: str) -> Provider | None:
    """Return the cloud that an id belongs to, or None for a plain name."""
    return _find(lambda cloud: cloud.owns_id(name))


def of_home(name: str) -> Provider:
    return _find_or_first(lambda cloud: cloud.owns_home(name))


def of_terraform_type(type: str) -> Provider:
    return _find_or_first(lambda cloud: type.startswith(cloud.terraform_prefixes))


def _find(owns: Callable[[Provider], bool]) -> Provider | None:
    return next(filter(owns, providers()), None)


def _find_or_first(owns: Callable[[Provider], bool]) -> Provider:
    """Fall back on the first cloud for an unknown name, because its error message shows what a valid one is."""
    return _find(owns) or next(providers())
