"""Reading a policy from TOML or JSON, with errors that name the setting."""

import json
import os
import re
import tomllib
from collections import Counter
from difflib import get_close_matches
from typing import Any, NamedTuple

import msgspec

from tagfollow.cloud.kinds import choosable_roles
from tagfollow.documents import MAX_DEPTH, TOO_DEEP, check_depth, read_file
from tagfollow.errors import BadInput

from . import pin_forms, templates
from .model import Policy
from .patterns import Patterns
from .setting import from_setting
from .tables import Accept, Filter, Inherit, Keys, Parents, Pin, Resources, Table, Templates

MAX_BYTES = 256 * 1024
_CHOICES: dict[str, tuple[str, ...]] = {
    "": Policy.__struct_fields__,
    "version": ("1",),
    "mode": ("merge", "copy", "mirror"),
    "parents": Parents.__struct_fields__,
    "inherit": Inherit.__struct_fields__,
    "pin": Pin.__struct_fields__,
    "pin.match": Filter.__struct_fields__,
    "accept": Accept.__struct_fields__,
}
# These settings delete or overwrite other people's values, so suggesting one for a typo could lose data.
_NEVER_GUESSED = {"retire", "remove", "enforce", "pin", "copy", "mirror"} | {
    name for name in Policy.__struct_fields__ if name.startswith("refresh_")
}
# tomllib takes quadratic time over the parts of a dotted key, so those are counted first.
_DEEP_KEY = re.compile(
    rf"""(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""",
    re.MULTILINE,
)


class PolicyText(NamedTuple):
    text: str
    origin: str

    def parse(self) -> Policy:
        try:
            settings = _load(self.text, self.origin.lower().endswith(".json") or self.text.lstrip().startswith("{"))
            for name in ("follow", "pin", "accept"):
                if isinstance(settings.get(name), str | dict):
                    settings[name] = [settings[name]]
            policy = msgspec.convert(settings, Policy, dec_hook=_convert)
            _check_roles(policy)
            return policy
        except msgspec.ValidationError as error:
            raise BadInput(f"{self.origin}: {_explain(str(error))}") from None
        except BadInput as error:
            raise BadInput(f"{self.origin}: {error}") from None


def given_policy(path: str | None = None) -> PolicyText | None:
    """Return the policy in the file at `path`, or else the one that the environment gives."""
    named, text = os.environ.get("TAGFOLLOW_POLICY"), os.environ.get("TAGFOLLOW_POLICY_TEXT")
    if named and text and not path:
        raise BadInput("TAGFOLLOW_POLICY and TAGFOLLOW_POLICY_TEXT are both set; unset one")
    if path := path or named:
        return PolicyText(read_file(path, MAX_BYTES), path)
    text = from_setting(text or "")
    return PolicyText(text.removeprefix("\ufeff"), "TAGFOLLOW_POLICY_TEXT") if text else None


def _load(text: str, is_json: bool) -> dict[str, Any]:
    if not is_json and _DEEP_KEY.search(text):
        raise BadInput(TOO_DEEP)
    try:
        settings = json.loads(text, object_pairs_hook=_refuse_duplicates) if is_json else tomllib.loads(text)
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    except ValueError as error:
        raise BadInput(f"is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    if not isinstance(settings, dict):
        raise BadInput("must be a JSON object of settings")
    check_depth(settings)
    return settings


def _check_roles(policy: Policy) -> None:
    named = [(f"follow[{n}]", role) for n, role in enumerate(policy.follow)] + [("tags", role) for role in policy.tags]
    for setting, role in named:
        if role not in choosable_roles():
            raise BadInput(f"{setting}: unknown value {role!r}; {_advice(role, choosable_roles(), setting)}")


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise BadInput(f"{key} is set twice")
    return dict(pairs)


def _convert(kind: type, value: Any) -> Patterns | Keys | Resources | Table:
    listed = value if isinstance(value, list) else [value]
    if kind is Patterns:
        return Patterns(_text(item, "each pattern") for item in listed)
    if kind is Keys:
        for key in listed:
            if not _text(key, "each key") or "*" in key:
                raise ValueError(f"{key!r} is not a key; name each in full, with no wildcard")
        return Keys(listed)
    if kind is Resources:
        for name in listed:
            pin_forms.form_of(_text(name, "each resource"))
        return Resources(listed)
    if not isinstance(value, dict):
        raise ValueError('Expected a table of key = "text"')
    table: Table = kind({key: _text(item, key) for key, item in value.items()})
    for key, count in Counter(map(str.lower, table)).items():
        if count > 1:
            raise ValueError(f"{key} is set twice, since names in a policy ignore case")
    if kind is Templates:
        for template in table.values():
            templates.check(template)
    return table


def _text(value: Any, name: str) -> str:
    """Return the value if it is text. Converting a number such as 007 or 1.10 would change how it was typed."""
    if isinstance(value, dict):
        raise ValueError(f"{name} is a table where text belongs; a key that holds a dot needs quotes")
    if not isinstance(value, str):
        raise ValueError(f"{name} must be text in quotes, not {value}")
    if re.search("[\ud800-\udfff]", name + value):
        raise ValueError(f"{name!a} holds half of a surrogate pair, which is not text")
    return value


def _explain(error: str) -> str:
    problem, _, location = error.partition(" - at ")
    setting = location.rpartition("$")[2].strip(".`").replace("[...]", ".*")
    if wrong := re.fullmatch(r"Object contains unknown field `(.*)`|Invalid enum value '?(.*?)'?", problem, re.DOTALL):
        name = wrong[1] or wrong[2] or ""
        advice = _advice(name, _CHOICES[re.sub(r"\[\d+]", "", setting)], setting)
        problem = f"unknown {'setting' if wrong[1] else 'value'} {name!r}; {advice}"
    return f"{setting}: {problem}" if setting else problem


def _advice(name: str, choices: tuple[str, ...], setting: str) -> str:
    near = next(iter(get_close_matches(name.lower(), choices, n=1)), None)
    is_risky_guess = near in _NEVER_GUESSED and near != name.lower()
    if near and not is_risky_guess:
        return f"did you mean {near}?"
    if setting and name in Policy.__struct_fields__:
        return "move it above the first [table]"
    if is_risky_guess and not setting:
        return "docs/policy.md lists the settings and what each does"
    return f"use one of: {', '.join(choices)}"
