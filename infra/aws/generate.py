"""Regenerates the marked parts of template.yaml from the files in shared/. README.md describes them."""

import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

SHARED = Path(__file__).parent / "shared"
ONE_LINE = 80  # the most characters of a list's items that share a line


class Call(NamedTuple):
    """One of CloudFormation's intrinsic functions, such as !Ref."""

    function: str
    argument: str | list[Any]


NO_VALUE = Call("Ref", "AWS::NoValue")


def _wrap_each(prefix: str, parameter: str, suffix: str = "") -> Call:
    """Add a prefix and a suffix to each item. CloudFormation cannot map over a list, so Join's delimiter holds both."""
    joined = Call("Join", [f"{suffix},{prefix}", Call("Ref", parameter)])
    return Call("Split", [",", Call("Sub", [prefix + "${Rest}" + suffix, {"Rest": joined}])])


ARN_LISTS = {
    "${PinnedEc2Arns}": _wrap_each("arn:*:ec2:*:*:*/", "PinnedEc2Ids"),
    "${PinFilterArns}": _wrap_each("arn:*:ec2:*:*:", "PinFilterTypes", "/*"),
}


def refreshed(template: str, shared: Path = SHARED) -> str:
    parts: dict[str, Callable[[str], str]] = {"events.yaml": rules, "rights.yaml": rights, "dashboard.json": dashboard}
    for name, render in parts.items():
        source = (shared / name).read_text(encoding="utf-8")
        template = _replace_part(template, name, render(_with_pseudo_parameters(source)))
    return template


def rules(source: str) -> str:
    return "\n".join(_comment(rule) + _dump(_rule(name, rule)) for name, rule in yaml.safe_load(source).items())


def rights(source: str) -> str:
    return "".join(_comment(right) + _dump([_statement(right)]) for right in yaml.safe_load(source))


def dashboard(source: str) -> str:
    return "DashboardBody: !Sub |\n" + textwrap.indent(source, "  ")


def _replace_part(template: str, name: str, text: str) -> str:
    begin, end = f"# BEGIN infra/aws/shared/{name}", f"# END infra/aws/shared/{name}"
    marked = rf"^(?P<indent> *){re.escape(begin)}[^\n]*\n(?P<part>.*?)^ *{re.escape(end)}$"
    found = re.search(marked, template, re.MULTILINE | re.DOTALL)
    if not found:
        raise ValueError(f'The template needs a line "{begin}" and, after it, a line "{end}".')
    return template[: found.start("part")] + textwrap.indent(text, found["indent"]) + template[found.end("part") :]


def _with_pseudo_parameters(source: str) -> str:
    """Add the "AWS::" that the shared files leave out, because Terraform cannot read it in a placeholder."""
    return re.sub(r"\$\{(Partition|Region|AccountId)}", r"${AWS::\1}", source)


def _rule(name: str, rule: dict[str, Any]) -> dict[str, Any]:
    pattern = rule["Pattern"]
    if calls := pattern["detail"].get("eventName"):
        pattern["detail"]["eventName"] = [_item(call) for call in calls]
    resource = {
        "Type": "AWS::Events::Rule",
        **({"Condition": rule["When"]} if "When" in rule else {}),
        "DependsOn": "QueuePolicy",
        "Properties": {
            "Name": f"tagfollow-{name}",
            "EventPattern": pattern,
            "Targets": [{"Id": "queue", "Arn": Call("GetAtt", "Queue.Arn")}],
        },
    }
    return {name.title().replace("-", "") + "Rule": resource}


def _statement(right: dict[str, Any]) -> dict[str, Any] | Call:
    statement = {"Sid": right["Sid"], "Effect": "Allow"}
    for key, value in right.items():
        if key in ("Action", "Resource") and isinstance(value, list):
            items = [_item(each) for each in value]
            statement[key] = items[0] if len(items) == 1 else items
        elif key not in ("When", "Why"):
            statement[key] = _resolved(value)
    return Call("If", [right["When"], statement, NO_VALUE]) if "When" in right else statement


def _item(item: str | dict[str, str]) -> Any:
    if isinstance(item, str):
        return _resolved(item)
    ((condition, value),) = item.items()
    return Call("If", [condition, _resolved(value), NO_VALUE])


def _resolved(value: Any) -> Any:
    """Return the value with each string that has a placeholder replaced by an intrinsic function."""
    if isinstance(value, dict):
        return {key: _resolved(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_resolved(each) for each in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    if value in ARN_LISTS:
        return ARN_LISTS[value]
    if alone := re.fullmatch(r"\$\{([^}]+)}", value):
        return Call("GetAtt" if "." in alone[1] else "Ref", alone[1])
    return Call("Sub", value)


def _comment(entry: dict[str, Any]) -> str:
    return "".join(f"# {line}\n" for line in textwrap.wrap(entry.get("Why", ""), 100))


class _Dumper(yaml.SafeDumper):
    """Writes YAML in the same layout as the rest of the template."""

    def ignore_aliases(self, data: Any) -> bool:
        return True  # CloudFormation does not accept aliases

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_items(self, items: list[Any], tag: str = "tag:yaml.org,2002:seq") -> yaml.Node:
        node = self.represent_sequence(tag, items)
        is_flat = all(isinstance(item, yaml.ScalarNode) for item in node.value)
        node.flow_style = is_flat and sum(len(item.value) for item in node.value) <= ONE_LINE
        return node

    def represent_call(self, call: Call) -> yaml.Node:
        if isinstance(call.argument, str):
            return self.represent_scalar(f"!{call.function}", call.argument)
        return self.represent_items(call.argument, f"!{call.function}")


_Dumper.add_representer(list, _Dumper.represent_items)
_Dumper.add_representer(Call, _Dumper.represent_call)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=200)


if __name__ == "__main__":
    (path,) = map(Path, sys.argv[1:])
    path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
