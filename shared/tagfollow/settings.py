"""Settings from environment variables, shared by the functions and the command."""

import os

from .errors import BadInput


def required(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise BadInput(f"{name} is not set")
    return value


def settle_seconds() -> float:
    return _number("TAGFOLLOW_SETTLE_SECONDS", 60, 0, 3600)


def rate() -> float:
    """Return the share of the cloud's published request rate that tagfollow may use."""
    return _number("TAGFOLLOW_RATE", 0.5, 0.01, 1000)


def _number(name: str, default: float, least: float, most: float) -> float:
    text = os.environ.get(name) or default
    try:
        if least <= (value := float(text)) <= most:
            return value
    except ValueError:
        pass
    raise BadInput(f"{name} is {text!r}; it must be a number from {least} to {most}")
