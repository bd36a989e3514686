"""The file that `plan --out` writes for review, and that limits what `apply --plan` changes."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tagfollow.documents import TOO_DEEP, read_file
from tagfollow.errors import BadInput
from tagfollow.model import Role
from tagfollow.report import Change

MAX_BYTES = 256 * 1024 * 1024


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """Unknown fields are refused, because one might be a limit on what may be written."""


class SavedOptions(Part, frozen=True, omit_defaults=True):
    # These decide what is planned, so only the file may set them.
    vms: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    roles: tuple[Role, ...] = ()
    take_over: tuple[str, ...] = ()
    resume: bool = False
    # The command line may override these.
    profiles: tuple[str, ...] = ()
    assume_roles: tuple[str, ...] = ()
    all_accounts: str | None = None
    ledger: str | None = None
    policy: str | None = None


class SavedPlace(Part, frozen=True):
    place: str  # the name that its changes use, which depends on the credentials
    id: str  # the same under any credentials
    home: str  # its region or subscription
    ledger: str | None
    policy: str  # the policy's digest


class SavedPlan(Part, frozen=True):
    version: Literal[1]
    run: str
    cloud: str
    options: SavedOptions
    places: list[SavedPlace]
    changes: list[Change]

    def __post_init__(self) -> None:
        if unlisted := {change.place for change in self.changes}.difference(place.place for place in self.places):
            raise ValueError(f"it has changes in {min(unlisted)!r}, which is not among its places")


def check_destination(path: str) -> None:
    """Check the output path early, because reading the fleet may take minutes."""
    if not Path(path).parent.is_dir() or Path(path).is_dir():
        raise BadInput(f"--out {path}: give a file in a folder that exists")


def write_plan(path: str, plan: SavedPlan) -> None:
    """Write the plan with one change per line, in a fixed order, so that two plans can be compared."""
    head = msgspec.json.format(msgspec.json.encode(replace(plan, changes=[]))).rpartition(b"[]")[0]
    changes = sorted(plan.changes, key=lambda change: (change.place, change.resource, change.key))
    data = head + b"[" + b",".join(b"\n    " + msgspec.json.encode(change) for change in changes) + b"\n  ]\n}\n"
    if len(data) > MAX_BYTES:
        raise BadInput(f"--out {path}: a saved plan holds at most {MAX_BYTES >> 20} MiB; plan fewer places at a time")
    try:
        Path(path).write_bytes(data)
    except OSError as error:
        raise BadInput(f"--out {path}: {error.strerror}") from None


def read_plan(path: str, cloud: str) -> SavedPlan:
    try:
        plan = msgspec.json.decode(read_file(path, MAX_BYTES), type=SavedPlan)
    except RecursionError:
        raise BadInput(f"{path}: {TOO_DEEP}") from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise BadInput(f"{path}: is damaged, or is not a plan that `plan --out` saved: {error}") from None
    if plan.cloud != cloud:
        raise BadInput(f"{path}: is a plan for {plan.cloud}, not {cloud}")
    return plan
