"""Turns the documents of AWS Backup, Data Lifecycle Manager and Recycle Bin into rules. It makes no calls."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tagfollow.cloud.backup_rules import Condition, Rule
from tagfollow.model import Child
from tagfollow.policy.patterns import wildcard_matcher

Document = Mapping[str, Any]
_TAG_PREFIX = re.compile(r"\A(aws|ec2):ResourceTag/", re.IGNORECASE)
# The resource types of Recycle Bin, each with the prefix of its ids and its noun.
RETAINED_TYPES = {
    "EBS_VOLUME": ("vol-", "volume"),
    "EBS_SNAPSHOT": ("snap-", "snapshot"),
    "EC2_IMAGE": ("ami-", "machine image"),
}


def selection_rule(selection: Document, plan_name: str, volume_arn_prefix: str) -> Rule:
    """Convert a selection. It covers both Resources and ListOfTags, narrowed by Conditions and NotResources."""
    resources, tags = selection.get("Resources", ()), selection.get("ListOfTags", ())
    listed = wildcard_matcher(resources if resources or tags else ["*"])
    barred = wildcard_matcher(selection.get("NotResources", ()))
    # A selection that names the resource type backs it up whatever the region's settings say.
    needs_opt_in = not any(":volume/" in arn for arn in resources)
    return Rule(
        f"AWS Backup selection {selection['SelectionName']} of plan {plan_name}",
        any_of=tuple(_condition("StringEquals", tag) for tag in tags),
        all_of=tuple(
            _condition(operator, item) for operator, items in selection.get("Conditions", {}).items() for item in items
        ),
        reaches=lambda volume: _is_volume(volume) and not barred(volume_arn_prefix + volume.id),
        names=lambda volume: listed(volume_arn_prefix + volume.id),
        caveat=", if the region has opted in to backing up EBS" if needs_opt_in else "",
    )


def lifecycle_rule(policy: Document) -> Rule | None:
    """Convert a lifecycle policy. Return None for AMI and shared-snapshot policies, which ignore volume tags."""
    details = policy["PolicyDetails"]
    name = f"Data Lifecycle Manager policy {policy['PolicyId']}"
    if description := policy.get("Description"):
        name += f" ({description})"
    if details.get("PolicyType", "EBS_SNAPSHOT_MANAGEMENT") != "EBS_SNAPSHOT_MANAGEMENT":
        return None
    if details.get("ResourceType") == "VOLUME":  # in the singular, it marks a default policy or one of a class
        exclusions = details.get("Exclusions", {})
        spares_boot, types = exclusions.get("ExcludeBootVolumes"), exclusions.get("ExcludeVolumeTypes")
        unless = f", unless its type is {' or '.join(types)}" if types else ""
        return Rule(
            name,
            all_of=_tags(exclusions.get("ExcludeTags", ()), negated=True),
            reaches=lambda volume: _is_volume(volume) and not (spares_boot and volume.role == "os"),
            names=lambda volume: True,
            caveat=_reach_of_class(policy.get("PolicyClass")) + unless,
        )
    targets = _tags(details.get("TargetTags", ()))
    locations = details.get("ResourceLocations") or ["CLOUD"]
    caveat = "" if "CLOUD" in locations else f", if its location is {' or '.join(locations)}"
    if "VOLUME" in details.get("ResourceTypes", ()):
        return Rule(name, any_of=targets, reaches=_is_volume, caveat=caveat)
    return Rule(
        name,
        all_of=_tags(details.get("Parameters", {}).get("ExcludeDataVolumeTags", ()), negated=True),
        names=lambda volume: any(
            link.role == "data" and target.holds(link.parent.tags) for link in volume.links for target in targets
        ),
        caveat=caveat,
    )


def retention_rule(rule: Document) -> Rule:
    """Convert a Recycle Bin rule. It keeps what has any of its tags, or else all that it does not exclude."""
    prefix, noun = RETAINED_TYPES[rule["ResourceType"]]
    name = f"Recycle Bin rule {rule['Identifier']}"
    if description := rule.get("Description"):
        name += f" ({description})"
    chosen = _retention_tags(rule.get("ResourceTags", ()))
    return Rule(
        name,
        any_of=chosen,
        all_of=_retention_tags(rule.get("ExcludeResourceTags", ()), negated=True),
        reaches=lambda resource: resource.id.startswith(prefix),
        names=lambda resource: not chosen,
        noun=noun,
        on_joining="It is then kept, and billed, after it is deleted.",
        on_leaving="It can then no longer be recovered after it is deleted.",
    )


def _retention_tags(tags: Iterable[Document], negated: bool = False) -> tuple[Condition, ...]:
    """A tag without a value is read as any value. AWS does not document it, and this errs towards holding a key."""
    conditions = []
    for tag in tags:
        value = tag.get("ResourceTagValue")
        conditions.append(Condition(tag["ResourceTagKey"], value.__eq__ if value else lambda _: True, negated))
    return tuple(conditions)


def _is_volume(resource: Child) -> bool:
    return resource.id.startswith("vol-")


def _reach_of_class(policy_class: str | None) -> str:
    """A default policy has no class, and reaches every volume."""
    if policy_class == "MULTI_AVAILABILITY_ZONE_POLICY":
        return ", if it is a Multi-AZ volume"
    return f", if the class {policy_class} covers it" if policy_class else ""


def _condition(operator: str, item: Document) -> Condition:
    value = item["ConditionValue"]
    fits = wildcard_matcher([value]) if operator.endswith("Like") else value.__eq__
    return Condition(_TAG_PREFIX.sub("", item["ConditionKey"]), fits, negated="Not" in operator)


def _tags(tags: Iterable[Document], negated: bool = False) -> tuple[Condition, ...]:
    return tuple(Condition(tag["Key"], tag.get("Value", "").__eq__, negated) for tag in tags)
