"""Why a resource has no value for the key, or a disputed one, and what to do about it."""

from typing import NamedTuple

from msgspec.structs import replace

from tagfollow.model import Child, Parent, TagRules, Tags
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.skips import is_kubernetes_volume
from tagfollow.planning.sources import followed

VM_LACKS_KEY = "vm-lacks-key"


class Advice(NamedTuple):
    """`{key}` stands for the key, and `{argument}` for the key as a shell takes it."""

    meaning: str
    remedy: str


# A cause that is not here is a failure's code or a finding's kind, whose own message is the remedy.
CAUSES = {
    VM_LACKS_KEY: Advice(
        "The VM has no {key} to pass on.",
        "Tag the VM, and its disks follow. If it has the key under another spelling, add that to `[keys]`. "
        "Or take it from `[defaults]`, or on Azure from its group or subscription with `[inherit]`.",
    ),
    "detached": Advice(
        "The disk is attached to no VM.",
        "Delete it if nobody needs it. Otherwise tag it, or set `detached_disks = true` and give {key} "
        "in `[defaults]`, or on Azure in `[inherit]`.",
    ),
    "kubernetes": Advice(
        "It is a Kubernetes volume, which belongs to a workload and not to its node.",
        "Set {key} in the StorageClass's tags, and tag the volumes that exist. "
        "Where the nodes are ordinary VMs of one owner, kubernetes_volumes = true has them follow.",
    ),
    "no-source": Advice(
        "It has no VM to follow: it belongs to a scale set, a service, or a VM that cannot be seen.",
        "Tag it where it is created, or pin {key} on it. An image that has lost its VM takes `[defaults]`.",
    ),
    "not-followed": Advice(
        "The policy withholds the key, the role or the VM.", "Change that setting, or tag the resource itself."
    ),
    "held": Advice(
        "A change to {key} could affect backups, expiry or access, or spread a secret, so it is held back.",
        "If it should follow, name {key} in the policy's `include`, beside `*` or the keys that are there.",
    ),
    "skipped": Advice("The resource is left alone as a whole.", "Lift the reason, or tag the resource itself."),
    "conflict": Advice(
        "It has a value of its own, which is not the one wanted.",
        "If the VM is right, run `apply --take-over {argument}`. Give `report` the same option to see what would move. "
        "`refresh_data_disks = true` replaces the copies that Azure made with a data disk, and `[values]` ends a "
        "difference in spelling. Snapshots and images keep their old value unless `refresh_snapshots` names the key.",
    ),
    "contested": Advice(
        "Something else takes {key} off again, or the change was undone.",
        "Run `tagfollow check-terraform` or `tagfollow explain` to find out which, then `apply --resume`.",
    ),
    "ambiguous": Advice(
        "Its sources do not agree on a value.",
        "Give the VMs that share it the same {key}, make its spellings in `[keys]` agree, or narrow a pin's filter.",
    ),
    "accepted": Advice(
        "The policy accepts a difference here.", "Remove its [[accept]] entry when the reason no longer holds."
    ),
    "unsettled": Advice("A recent write may not show in reads yet.", "Run the report again after the settle time."),
}


class Cause(NamedTuple):
    name: str
    detail: str | None = None


def value_of(key: str, tags: Tags, rules: TagRules) -> str | None:
    """A bill shows an empty value as none."""
    folded = rules.fold(key)
    return next((value or None for name, value in tags.items() if rules.fold(name) == folded), None)


def why_unallocated(child: Child, key: str, options: PlanOptions, *, is_detached: bool, skip: str | None) -> Cause:
    """Where no finding or failure about the key says why. Of several obstacles, the one to clear first."""
    policy = options.policy
    if is_detached and not policy.detached_disks:
        return Cause("detached")
    if is_kubernetes_volume(child) and not (policy.kubernetes_volumes and (child.links or is_detached)):
        return Cause("kubernetes")
    if not child.links:
        return _why_without_a_vm(child, key, options, is_detached=is_detached, skip=skip)
    if child.role not in policy.follow:
        return Cause("not-followed", f"The role {child.role} is not in `follow`.")
    if not all(policy.parents.admit(link.parent) for link in child.links):
        return Cause("not-followed", "Its VM does not match the policy's [parents].")
    if skip:
        return Cause("skipped", skip)
    if not _would_follow(child, key, options):
        return Cause("not-followed", f"The policy keeps {key} from travelling to it.")
    return Cause(VM_LACKS_KEY)


def _why_without_a_vm(child: Child, key: str, options: PlanOptions, *, is_detached: bool, skip: str | None) -> Cause:
    could_be_filled = is_detached or child.role is not None
    if could_be_filled and options.policy.parents.narrow:
        return Cause("not-followed", "It has no VM, and the policy's [parents] chooses by VM.")
    if skip:
        return Cause("skipped", skip)
    if child.upstream and not options.policy.travels(key):
        return Cause("not-followed", f"The policy keeps {key} from travelling to it.")
    return Cause("detached" if is_detached else "no-source")


def _would_follow(child: Child, key: str, options: PlanOptions) -> bool:
    """Whether the planner would want the key if the VMs had it, under its own name or one that is renamed to it."""
    fold = options.rules.fold
    names = [key, *(old for old, new in (options.policy.rename or {}).items() if fold(new) == fold(key))]

    def tagged(parent: Parent) -> Parent:
        return replace(parent, tags={**parent.tags, **dict.fromkeys(names, "any")})

    links = tuple(replace(link, parent=tagged(link.parent)) for link in child.links)
    return fold(key) in followed(replace(child, links=links, upstream=()), options)
