"""Copying one ledger into another."""

from collections import Counter
from typing import NamedTuple

from tagfollow.cloud.pace import batches

from .store import Ledger, RowKind, Stored, Swap, decode

# Control rows, such as the policy and the sweep's cursor, describe one deployment and are not copied.
_KINDS: tuple[RowKind, ...] = ("pause", "journal", "pin", "child")


class CopyResult(NamedTuple):
    copied: Counter[RowKind]
    kept: int  # rows that the destination already had


def copy(source: Ledger, destination: Ledger) -> CopyResult:
    """Copy the rows that the destination lacks. Its own may describe later writes, so repeating a copy is safe."""
    copied: Counter[RowKind] = Counter()
    kept = 0
    for kind in _KINDS:
        for rows in batches(source.scan(kind), 500):
            for row in rows:
                decode(row, Stored)  # raises if the row is damaged or has a later format
            new = len(destination.swap(kind, [Swap(row.key, row.body, None) for row in rows]))
            copied[kind] += new
            kept += len(rows) - new
    return CopyResult(copied, kept)
