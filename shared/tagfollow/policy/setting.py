"""Reading a policy from TAGFOLLOW_POLICY_TEXT.

Part of a TOML policy is often a valid policy too, and a wider one. Every deployment therefore sets the variable to
`base64(...)`, which has no line breaks to lose and cannot be cut short unnoticed.
"""

import base64
from contextlib import suppress

from tagfollow.errors import BadInput

_PREFIX = "base64("


def from_setting(value: str) -> str:
    """Return the policy's text, decoded if necessary."""
    is_encoded = value.lstrip().startswith(_PREFIX)
    text = _decode(value.strip()) if is_encoded else value.strip()
    # A web form drops line breaks. That makes TOML invalid, unless a comment swallows the rest of the policy.
    if "#" in text and "\n" not in text and not text.lstrip("\ufeff ").startswith("{"):
        raise BadInput(
            "TAGFOLLOW_POLICY_TEXT is one line of TOML with a # in it, so it may have lost its line breaks; "
            "give the policy as base64(...) of a file that ends with a line break"
        )
    return text if is_encoded else value


def _decode(value: str) -> str:
    if value.endswith(")"):
        with suppress(ValueError):
            return base64.b64decode("".join(value[len(_PREFIX) : -1].split()), validate=True).decode()
    raise BadInput("TAGFOLLOW_POLICY_TEXT starts with `base64(` and is cut short or damaged; deploy the policy again")
