"""What each reason for a missing or disputed value means, and what to do about it."""

from typing import NamedTuple

from tagfollow.planning.outcomes import VM_LACKS_KEY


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
        "The policy excludes the key, the role or the VM.", "Change that setting, or tag the resource itself."
    ),
    "held": Advice(
        "A change to {key} could affect backups, expiry or access, or spread a secret, so it is held back.",
        "If it should follow, name {key} in the policy's `include`, beside `*` or the keys that are there.",
    ),
    "skipped": Advice("The resource is left alone as a whole.", "Remove the cause, or tag the resource itself."),
    "conflict": Advice(
        "It has a value of its own, which is not the one wanted.",
        "If the VM is right, run `apply --take-over {argument}`. Give `report` the same option to see what would move. "
        "`refresh_data_disks = true` replaces the copies that Azure made with a data disk, and `[values]` ends a "
        "difference in spelling. Snapshots and images keep their old value unless `refresh_snapshots` names the key.",
    ),
    "contested": Advice(
        "Something else keeps removing {key}, or the change was undone.",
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
