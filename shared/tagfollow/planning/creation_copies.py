"""Creation-time copies: tags that Azure copied from the VM when it created a disk. They are not the disk's own."""

from collections.abc import Collection

from tagfollow.ledger.records import Record
from tagfollow.model import Child
from tagfollow.policy.key_classes import GUARDED, class_of
from tagfollow.policy.model import Policy

from .decisions import KeyState


def is_first_seen(child: Child, record: Record) -> bool:
    """Return whether a tag that equals the VM's can still be taken for the cloud's copy."""
    return child.has_creation_copies and not record.met and (_is_os_disk(child) or record.is_new)


def is_taken(key: KeyState, on_vms: Collection[str], child: Child, record: Record, policy: Policy) -> bool:
    """Return whether an unclaimed value becomes ours: an equal one when first seen, or a stale one at the refresh."""
    if not _may_be_a_copy(on_vms, child, record):
        return False
    is_equal = key.present in on_vms or key.present == key.desired
    return (is_equal and is_first_seen(child, record)) or (_refreshes(child, policy) and _may_refresh(key))


def awaits_refresh(key: KeyState, on_vms: Collection[str], child: Child, record: Record) -> bool:
    """Return whether `refresh_data_disks` would replace a value that differs."""
    return _may_be_a_copy(on_vms, child, record) and not _is_os_disk(child) and _may_refresh(key)


def are_dealt_with(child: Child, policy: Policy) -> bool:
    """Return whether this run is the disk's one refresh. A data disk's refresh waits until it is switched on."""
    return child.has_creation_copies and (_is_os_disk(child) or policy.refresh_data_disks)


def _may_refresh(key: KeyState) -> bool:
    """Nothing tells a stale copy from a deliberate value, so only keys that are safe to get wrong are replaced."""
    classes = {class_of(key.name, key.present), class_of(key.name, key.desired)}
    if key.name.lower() == "name" or classes & GUARDED:
        return False
    return key.named or "owner" in classes


def _may_be_a_copy(on_vms: Collection[str], child: Child, record: Record) -> bool:
    return child.has_creation_copies and not record.met and bool(on_vms)


def _refreshes(child: Child, policy: Policy) -> bool:
    return policy.refresh_os_disks if _is_os_disk(child) else policy.refresh_data_disks


def _is_os_disk(child: Child) -> bool:
    return child.role == "os"
