"""The notes that say what the check could not verify from the file."""

from collections.abc import Iterator, Mapping

from tagfollow.documents import dig
from tagfollow.model import Role
from tagfollow.policy.model import Policy

from .attachments import BY_ROLE
from .resources import SINGLE_TAG, Resource
from .show import Show
from .survey import Survey

STATE = "A state shows no configuration, so no ignore_changes or ignore_tags. A plan tells more."
STATE_HAS_NO_DRIFT = "A state does not show what Terraform would remove, so --all-resources needs a plan."
UNCERTAIN = (
    "No plan shows ignore_changes. If the line is already there, its finding ends once tagfollow has written the keys"
    " (`tagfollow apply --resume`) and you plan again. --certain leaves such findings out."
)
PARTIAL = "The plan is partial, so resources outside it were not checked."

UNKNOWN = "Not checked, because tags are known only after apply: {}."
FILTERED = "Not checked against the pins' filters, because an id or a tag is known only after apply: {}."
HIDDEN = "Not checked, because the data source of their VM shows no tags: {}."
SPOT = "Checked only for the tags that aws_ec2_tag gives their spot instance, since the file shows no others: {}."
INHERITED = (
    "Not checked for all [inherit] keys, because the file does not show the tags of their resource group or"
    " subscription: {}. An azurerm_resource_group or azurerm_subscription data source would."
)
ACCOUNT = "Not checked for their account's or subscription's [defaults], because the file does not show its id: {}."
ROOT_IN_PLAN = "Assumed to have no root_block_device block, though a plan would not show a dynamic one: {}."
ROOT_IN_STATE = "Assumed to have no root_block_device block, which a state cannot show: {}."
RECORDED = (
    "Assumed to be removed from the configuration, because the state has the keys: {}. A key that Azure Policy adds"
    " during Terraform's own write looks the same. If it is back after an apply, name it with --outside-key."
)
ELSEWHERE = "The plan removes keys that an aws_ec2_tag, a volume or volume_tags sets, so Terraform undoes itself: {}."
_UNATTACHED = "Not checked for their VM's tags, because the file ties them to no VM: {}."
_SERVICE = "Not checked, because the file does not show the VMs that they make, nor own those VMs' disks: {}."
_GENERIC = "Not checked, because only the aws and azurerm providers' types are known: {}."
_SINGLE = "Not checked, though the policy can replace or remove the one tag that they set: {}."
_IN_IMAGE = "Not checked for the keys that they get from their AMI: {}."
_LISTED = "Not checked for outside keys, because their tags change and are not a map: {}."

# A service creates the VMs of these types, so no file shows those VMs.
_VM_SERVICES = (
    "aws_autoscaling_group",
    "aws_batch_compute_environment",
    "aws_cloud9_environment_ec2",
    "aws_ec2_fleet",
    "aws_eks_node_group",
    "aws_elastic_beanstalk_environment",
    "aws_emr_cluster",
    "aws_imagebuilder_image",
    "aws_spot_fleet_request",
    "azurerm_dev_test_linux_virtual_machine",
    "azurerm_dev_test_windows_virtual_machine",
    "azurerm_kubernetes_cluster",
    "azurerm_kubernetes_cluster_node_pool",
    "azurerm_linux_virtual_machine_scale_set",
    "azurerm_orchestrated_virtual_machine_scale_set",
    "azurerm_virtual_machine_scale_set",
    "azurerm_windows_virtual_machine_scale_set",
)

# The providers that mirror a cloud's API: awscc's types, and the `type` of an `azapi_resource` in lower case.
_GENERIC_VMS = ("awscc_ec2_instance", "microsoft.compute/virtualmachines")
_GENERIC_BY_ROLE: dict[Role, tuple[str, ...]] = {
    **dict.fromkeys(("os", "data"), ("awscc_ec2_volume", "microsoft.compute/disks")),
    "nic": ("awscc_ec2_network_interface", "microsoft.network/networkinterfaces"),
    "ip": ("awscc_ec2_eip", "microsoft.network/publicipaddresses"),
    "snapshot": ("microsoft.compute/snapshots",),
    "image": ("microsoft.compute/images",),
    "restore_point": ("microsoft.compute/restorepointcollections",),
}

_FOLLOWER_IDS: dict[Role, tuple[str, ...]] = {
    **dict.fromkeys(("os", "data"), ("vol-",)),
    "nic": ("eni-",),
    "ip": ("eipalloc-",),
    "snapshot": ("snap-",),
    "image": ("ami-",),
}

Unchecked = dict[str, list[str]]  # for each note, the addresses that it is about


def unchecked(show: Show, survey: Survey, policy: Policy, all_resources: bool) -> Iterator[tuple[str, Resource]]:
    """Yield a note and a resource for each resource that cannot be checked, whatever its tags are."""
    followers, generic = _followed(BY_ROLE, policy), (*_GENERIC_VMS, *_followed(_GENERIC_BY_ROLE, policy))
    for resource in show.managed:
        if resource.type in followers and resource not in survey.attached:
            yield _UNATTACHED, resource
        elif resource.type in _VM_SERVICES:
            yield _SERVICE, resource
        elif (resource.api_type if resource.type == "azapi_resource" else resource.type) in generic:
            yield _GENERIC, resource
        elif _sets_a_key_that_the_policy_takes(resource, policy):
            yield _SINGLE, resource
        if resource.type == "aws_ami" and "image" in policy.follow:
            path = ("ebs_block_device", "snapshot_id")
            parts = survey.resolver.targets(resource, path, BY_ROLE["snapshot"], is_list=True)
            yield from ((_IN_IMAGE, snapshot) for snapshot in parts if snapshot.managed)
        if all_resources and _changes_a_list_of_tags(resource):
            yield _LISTED, resource


def _followed(by_role: Mapping[Role, tuple[str, ...]], policy: Policy) -> tuple[str, ...]:
    return tuple(name for role in policy.follow for name in by_role.get(role, ()))


def _sets_a_key_that_the_policy_takes(resource: Resource, policy: Policy) -> bool:
    if resource.type != SINGLE_TAG or not resource.text("resource_id").startswith(_followed(_FOLLOWER_IDS, policy)):
        return False
    return policy.takes(resource.text("key")) or policy.retire.match(resource.text("key"))


def _changes_a_list_of_tags(resource: Resource) -> bool:
    before = resource.before or {}
    lists = [name for name in ("tag", "tags") if isinstance(before.get(name), list)]
    return any(entry not in dig(resource.values, name) for name in lists for entry in before[name])
