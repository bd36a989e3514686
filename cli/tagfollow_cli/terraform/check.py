"""Check plans or states against a policy, and report the findings and what could not be checked."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tagfollow.documents import dig
from tagfollow.policy.model import Policy
from tagfollow.policy.patterns import Patterns
from tagfollow.text import count
from tagfollow_cli.text import listed, plain, shown

from . import notes
from .attachments import VMS, Resolver
from .conflicts import Conflict, conflicts
from .remedies import Remedy, hcl_entries, hcl_list, ignore_changes, remedies, without_volume_tags
from .resources import INSTANCE, TAGS, VOLUMES, Resource, tag_map
from .show import Show
from .survey import Provider, Survey, survey

_PATCHING = ("azapi_resource_action", "azapi_update_resource")
_DISKS, _TAGS_API = "microsoft.compute/disks", "microsoft.resources/tags"
_PATHS = (("tags",), ("properties", "tags"))

Kind = Literal["strip", "outside", "volume-tags", "ignore-tags", "azapi"]


class TerraformFinding(Struct, frozen=True):
    resource: str
    kind: Kind
    keys: list[str]
    certain: bool  # False where an `ignore_changes`, which no file shows, may already have fixed it
    message: str
    block: str
    advice: str
    line: str
    plan: int = 1  # which of the file's plans or states, from 1


class TerraformReport(Struct, frozen=True, kw_only=True):
    version: int = 1
    input: Literal["plan", "state"]
    plans: int
    vms: int
    findings: list[TerraformFinding]
    notes: list[str]


def lines(report: TerraformReport) -> Iterator[str]:
    """Yield the report as text. Findings that share a remedy are shown together."""
    groups = defaultdict(list)
    for finding in report.findings:
        groups[finding.plan, finding.kind, finding.message, finding.advice, finding.line].append(finding)
    for (plan, kind, message, advice, line), findings in groups.items():
        where = f" (plan {plan})" if report.plans > 1 else ""
        for finding in findings:
            yield f"{kind}  {plain(finding.resource)}{where}: {', '.join(map(shown, finding.keys))}"
        yield f"  {plain(message)}"
        yield f"  {plain(advice)}:"
        yield from (f"    {plain(part)}" for part in line.split("\n"))
        yield ""
    read = count(report.plans, report.input) if report.plans > 1 else f"a {report.input}"
    yield f"{count(len(report.findings), 'finding')} in {read} with {count(report.vms, 'VM')}."
    yield from (f"note: {plain(note)}" for note in report.notes)


def check(
    shows: Sequence[Show], policy: Policy, *, only_certain: bool = False, outside: Patterns | None = None
) -> TerraformReport:
    """Check every plan or state. `outside` turns on the finding of that name, and matches other tools' keys."""
    surveyed = survey(shows)
    findings: list[TerraformFinding] = []
    all_notes: list[str] = []
    for show in shows:
        unchecked: notes.Unchecked = defaultdict(list)
        found = _findings(show, surveyed, list(conflicts(show, surveyed, policy, outside, unchecked)))
        found = [replace(each, plan=show.number) for each in found if each.certain or not only_certain]
        findings += found
        for note, resource in notes.unchecked(show, surveyed, policy, all_resources=outside is not None):
            unchecked[note].append(resource.address)
        if not show.is_plan:
            all_notes += [notes.STATE] if outside is None else [notes.STATE, notes.STATE_HAS_NO_DRIFT]
        elif not all(finding.certain for finding in found):
            all_notes.append(notes.UNCERTAIN)
        prefix = f"Plan {show.number}: " if len(shows) > 1 else ""
        if not show.complete:
            all_notes.append(prefix + notes.PARTIAL)
        all_notes += (prefix + note.format(listed([*dict.fromkeys(names)], 5)) for note, names in unchecked.items())
    return TerraformReport(
        input="plan" if any(show.is_plan for show in shows) else "state",
        plans=len(shows),
        vms=sum(resource.type in VMS for show in shows for resource in show.resources),
        findings=findings,
        notes=list(dict.fromkeys(all_notes)),
    )


def _findings(show: Show, survey: Survey, found: list[Conflict]) -> list[TerraformFinding]:
    findings = [
        TerraformFinding(
            each.owner.resource.address, each.kind, sorted(each.writes), each.certain, _message(each), *remedy
        )
        for each, remedy in zip(found, remedies(show, survey, found), strict=True)
    ]
    return [*findings, *_volume_tags(show, survey), *_ignored_keys(show, survey.providers), *_azapi(show, survey)]


def _message(conflict: Conflict) -> str:
    if conflict.kind == "outside":
        outcome = "this plan takes off keys that something else put there."
    elif conflict.certain:
        outcome = "this plan undoes what tagfollow keeps there."
    else:
        outcome = "would undo what tagfollow writes there unless it ignores these keys."
    return f"Terraform owns {conflict.owner.attribute}, and {outcome}"


def _volume_tags(show: Show, survey: Survey) -> Iterator[TerraformFinding]:
    """Yield the VMs whose `volume_tags` conflicts with a declared volume: it owns every attached volume's tags."""
    for volume, attachments in survey.attached.items():
        holders = [link.vm for link in attachments if link.role == "data" and link.vm.plan == show.number]
        for vm in (vm for vm in holders if vm.type == INSTANCE and vm.tags(*VOLUMES)):
            theirs, own = vm.tags(*VOLUMES), volume.tags(*TAGS)
            keys = sorted(key for key in own if theirs.get(key) != own[key] and not survey.providers[vm].ignores(key))
            vm_lists_volume = volume.text("id") in dig(vm.before, "ebs_block_device", "volume_id")
            vm_reads_volume = vm_lists_volume and volume.before is not None
            nothing_changes = tag_map(vm.before, *VOLUMES) == theirs and tag_map(volume.before, *TAGS) == own
            is_stable = vm_reads_volume and nothing_changes
            if keys and not is_stable:
                message = (
                    f"Its volume_tags also owns the tags of {volume.address}, so each undoes the other on every apply."
                    " Remove volume_tags, and tag the instance tagfollow:os:KEY for what only its root volume needs."
                )
                remedy = without_volume_tags(show, vm) or ignore_changes(vm, VOLUMES)
                yield TerraformFinding(vm.address, "volume-tags", keys, vm_reads_volume, message, *remedy)


def _ignored_keys(show: Show, providers: dict[Resource, Provider]) -> Iterator[TerraformFinding]:
    """Yield the VMs that set a key which their provider's `ignore_tags` hides."""
    instances = [each for each in show.managed if each.type == INSTANCE]
    hidden = {vm: sorted(filter(providers[vm].ignores, providers[vm].defaults | vm.tags(*TAGS))) for vm in instances}
    by_provider: dict[str, set[str]] = {}
    for vm, keys in hidden.items():
        by_provider.setdefault(providers[vm].name, set()).update(keys)
    message = "The provider's ignore_tags hides keys that this VM sets, so Terraform drops every later change to them."
    for vm, keys in hidden.items():
        if keys:
            remedy = _narrowed(providers[vm], by_provider[providers[vm].name], show.is_plan)
            yield TerraformFinding(vm.address, "ignore-tags", keys, True, message, *remedy)


def _narrowed(provider: Provider, keys: set[str], named: bool) -> Remedy:
    prefixes = [prefix for prefix in provider.key_prefixes if not any(key.startswith(prefix) for key in keys)]
    lines = []
    if keys.intersection(provider.keys):
        lines.append(f"keys = {hcl_list(key for key in provider.keys if key not in keys)}")
    if prefixes != provider.key_prefixes:
        lines.append(f"key_prefixes = {hcl_list(prefixes)}")
    block = f"provider.{provider.name if named else 'aws'}"
    advice = (
        f"Take them out of ignore_tags in {block}, or out of TF_AWS_IGNORE_TAGS_*. Of what the file shows, that leaves"
    )
    return Remedy(block, advice, "\n".join(lines))


def _azapi(show: Show, survey: Survey) -> Iterator[TerraformFinding]:
    """Yield the `azapi` resources that patch an OS disk's tags, which is the usual way to tag one from Terraform."""
    holders = {id: vm for vm in show.resources if vm.type in VMS for id in _os_disk_ids(vm)}
    for action in (each for each in show.managed if each.type in _PATCHING):
        tags, hidden = _patched(action)
        writes_tags = bool(tags) or action.is_unknown("body", "tags")
        vm = _patched_vm(action, holders, survey.resolver) if writes_tags else None
        if not vm:
            continue
        message = f"It writes the tags of the OS disk of {vm.address}, and a patch can replace every tag there."
        theirs = vm.tags("tags")
        own = {f"tagfollow:os:{key}": value for key, value in tags.items() if theirs.get(key) != value}
        if own:
            advice = f"Remove it, and add this to the tags of {vm.source}"
            line = "\n".join(hcl_entries(own, {*survey.secrets, *hidden}))
        else:
            advice = "The VM's tags follow without it, and tagfollow:os:KEY on the VM sets any other"
            line = f"# remove {action.source}"
        yield TerraformFinding(action.address, "azapi", sorted(tags), True, message, vm.source, advice, line)


def _patched(action: Resource) -> tuple[dict[str, str], set[str]]:
    """Return the tags in the body, and those values that are sensitive. Before azapi 2, the body is JSON text."""
    if isinstance(body := action.values.get("body"), str):
        with suppress(ValueError, RecursionError):
            tags = {key: value for path in _PATHS for key, value in tag_map(json.loads(body), *path).items()}
            return tags, set(tags.values()) if True in dig(action.sensitive, "body") else set()
    tags = {key: value for path in _PATHS for key, value in action.tags("body", *path).items()}
    return tags, {secret for path in _PATHS for secret in action.secrets("body", *path)}


def _os_disk_ids(vm: Resource) -> Iterator[str]:
    """Yield the ids of a VM's OS disk, without the subscription, which a new VM does not show."""
    for block in ("os_disk", "storage_os_disk"):
        if name := vm.text(block, "name"):
            yield f"{vm.text('resource_group_name')}/providers/{_DISKS}/{name}".lower()
        if id := vm.text(block, "id") or vm.text(block, "managed_disk_id"):
            yield _without_subscription(id)


def _without_subscription(id: str) -> str:
    return id.lower().partition("/resourcegroups/")[2].removesuffix(f"/providers/{_TAGS_API}/default")


def _patched_vm(action: Resource, holders: dict[str, Resource], resolver: Resolver) -> Resource | None:
    if action.api_type not in (_DISKS, _TAGS_API):
        return None
    id = action.text("resource_id") or f"{action.text('parent_id')}/providers/{_DISKS}/{action.text('name')}"
    if (vm := holders.get(_without_subscription(id))) or action.api_type != _DISKS:
        return vm
    # The disk of a new VM has no id yet, and is often looked up by its name through a data source.
    lookups = resolver.targets(action, ("resource_id",), ("azurerm_managed_disk",))
    ways = [(action, "resource_id"), (action, "name"), *((each, "name") for each in lookups if not each.managed)]
    return next((vm for start, name in ways for vm in resolver.targets(start, (name,), VMS)), None)
