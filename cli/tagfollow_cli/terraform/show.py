"""Parse the output of `terraform show -json`. No error message quotes a value, because states hold secrets."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct, field

from tagfollow.documents import dig, json_values, read_stream
from tagfollow.errors import BadInput

from .resources import ModulePath, Resource, module_path

MAX_BYTES = 64 * 1024 * 1024
_RUN = "Run `terraform plan -out=tfplan`, then `terraform show -json tfplan | tagfollow check-terraform -`"
_WRAPPED = (
    "If a tool adds lines of its own, turn that off: `terraform_wrapper: false` for setup-terraform,"
    " `--tf-forward-stdout` for Terragrunt, and no `2>&1`"
)
# GitHub's setup-terraform adds these lines, some of which repeat the output. No line of JSON starts this way.
# Any other text is an error, because it may stand for a plan that is missing.
_WRAPPER_LINE = re.compile(r"^(?:\[command\]|::debug::|::set-output ).*", re.MULTILINE)


class Block(Struct):
    address: str = ""
    provider_config_key: str = ""
    expressions: dict[str, Any] = {}
    for_each_expression: Any = None

    def references(self, *path: str) -> list[str]:
        """Return the references at `path`. A use of `each.value` also counts as what `for_each` refers to."""
        found = references(self.expressions, *path)
        return found + references(self.for_each_expression) if "each.value" in found else found

    def constant(self, *path: str) -> list[Any]:
        return dig(self.expressions, *path, "constant_value")


class Module(Struct):
    resources: list[Block] = []
    module_calls: "dict[str, Call]" = {}
    outputs: dict[str, Any] = {}
    variables: dict[str, Any] = {}


class Call(Block):
    module: Module = field(default_factory=Module)


class Configuration(Struct):
    """The configuration in a plan: constants and references, without `lifecycle`, `dynamic` or `locals`."""

    provider_config: dict[str, Block] = {}
    root_module: Module = field(default_factory=Module)

    def call(self, path: ModulePath) -> Call:
        call = Call(module=self.root_module)
        for instance in path:
            call = call.module.module_calls.get(instance.name) or Call()
        return call

    def block(self, resource: Resource) -> Block:
        blocks, address = self.call(resource.module).module.resources, resource.block
        return next((block for block in blocks if block.address == address), Block())


def references(expressions: Any, *path: str) -> list[str]:
    return [name for name in dig(expressions, *path, "references") if isinstance(name, str)]


def longest(names: list[str]) -> list[str]:
    """Drop references that are prefixes of others. For `a.b[0].id`, Terraform also lists `a.b[0]` and `a.b`."""
    return [name for name in names if not any(other.startswith((f"{name}.", f"{name}[")) for other in names)]


class _StateResource(Struct):
    address: str
    type: str
    name: str
    mode: Literal["managed", "data", "ephemeral"] = "managed"
    values: dict[str, Any] | None = None
    sensitive_values: Any = None


class _StateModule(Struct):
    address: str = ""
    resources: list[_StateResource] = []
    child_modules: "list[_StateModule]" = []


class _Values(Struct):
    root_module: _StateModule = field(default_factory=_StateModule)


class _State(Struct):
    values: _Values | None = None


class _Diff(Struct):
    actions: list[str] = []
    before: dict[str, Any] | None = None
    after_unknown: Any = None
    before_sensitive: Any = None


class _ResourceChange(Struct):
    address: str
    change: _Diff
    deposed: str | None = None


class _Output(_State):
    planned_values: _Values | None = None
    prior_state: _State | None = None
    resource_changes: list[_ResourceChange] = []
    resource_drift: list[_ResourceChange] = []
    configuration: Configuration | None = None
    variables: dict[str, Any] = {}
    errored: bool = False
    complete: bool = True


class Show(Struct, frozen=True):
    """One plan or state."""

    number: int  # its position in the file, from 1
    is_plan: bool
    resources: list[Resource]
    configuration: Configuration  # empty for a state
    variables: dict[str, Any]
    complete: bool

    @property
    def managed(self) -> list[Resource]:
        return [resource for resource in self.resources if resource.managed]


def read(stream: BinaryIO, name: str) -> list[Show]:
    """Return every plan or state in the stream.

    There can be several: Terragrunt prints one plan for each unit, and `jq --slurp` makes a list of those.
    """
    data = stream.read(MAX_BYTES + 1)
    if data.startswith(b"PK\x03\x04"):
        raise BadInput(f"{name}: is a binary plan. Run `terraform show -json {name} | tagfollow check-terraform -`")
    text = _WRAPPER_LINE.sub("", read_stream(io.BytesIO(data), name, MAX_BYTES))
    try:
        documents = [each for value in json_values(text) for each in (value if isinstance(value, list) else [value])]
    except BadInput as error:
        raise BadInput(f"{name}: {error}. {_RUN}. {_WRAPPED}") from None
    shows = []
    for number, document in enumerate(documents or [None], 1):
        try:
            shows.append(_show(number, _output(document)))
        except BadInput as error:
            which = f"document {number} " if number > 1 else ""
            raise BadInput(f"{name}: {which}{error}. {_RUN}") from None
    return shows


def _show(number: int, output: _Output) -> Show:
    changes, drift = _by_address(output.resource_changes), _by_address(output.resource_drift)
    prior = list(_resources(number, output.prior_state.values if output.prior_state else None, {}, {}))
    # A plan lists the data sources that it has already read only in its prior state.
    found = {resource.address: resource for resource in prior if not resource.managed}
    planned = _resources(number, output.planned_values or output.values, changes, drift)
    found |= {resource.address: resource for resource in planned}
    # `complete` is true of a refresh-only plan, and Terraform before 1.8 does not write it for a targeted one.
    skips_resources = any(resource.managed and resource.address not in changes for resource in prior)
    return Show(
        number,
        bool(output.planned_values),
        list(found.values()),
        output.configuration or Configuration(),
        output.variables,
        output.complete and not skips_resources,
    )


def _by_address(changes: list[_ResourceChange]) -> dict[str, _Diff]:
    return {each.address: each.change for each in changes if not each.deposed}


def _output(document: Any) -> _Output:
    match document:
        case {"format_version": str(version)} if version.startswith(("0.", "1.")):
            try:
                output = msgspec.json.decode(json.dumps(document), type=_Output)  # refuses a lone surrogate too
            except msgspec.DecodeError as error:
                raise BadInput(f"does not have the structure that Terraform writes: {error}") from None
        case {"format_version": _}:
            raise BadInput("has a format_version that this release cannot read")
        case {"lineage": _} | {"serial": _}:
            raise BadInput("is a raw state file, not the output of `terraform show -json`")
        case {"@level": _}:
            raise BadInput("is the log of a command, not the output of `terraform show -json`")
        case _:
            raise BadInput("is not the output of `terraform show -json`")
    if output.errored:
        raise BadInput("is a plan that failed, so resources are missing from it")
    if not (output.values or output.planned_values or document.keys() <= {"format_version", "terraform_version"}):
        raise BadInput("holds neither a state nor a plan")
    return output


def _resources(
    number: int, values: _Values | None, changes: dict[str, _Diff], drift: dict[str, _Diff]
) -> Iterator[Resource]:
    modules = [values.root_module] if values else []
    for module in modules:
        modules += module.child_modules
        path = module_path(module.address)
        for entry in module.resources:
            change = changes.get(entry.address) or _Diff()
            before = None if "create" in change.actions else change.before
            yield Resource(
                number,
                entry.address,
                path,
                entry.mode == "managed",
                entry.type,
                entry.name,
                entry.values or {},
                before,
                drift[entry.address].before if entry.address in drift else before,
                change.after_unknown,
                entry.sensitive_values,
                change.before_sensitive,
            )
