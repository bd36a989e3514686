"""What the core needs from a store: rows of text by kind and key, with a conditional write."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple, Protocol, TypeVar, cast

import msgspec

from tagfollow.errors import CloudError

FORMAT = 1
RowKind = Literal["child", "journal", "pause", "pin", "control"]


class Row(NamedTuple):
    key: str
    body: str
    revision: str


class Swap(NamedTuple):
    key: str
    body: str | None  # None deletes the row
    revision: str | None  # None expects that there is no row


class JournalRow(NamedTuple):
    child: str  # the key of the record that it goes with
    key: str
    body: str


class Ledger(Protocol):
    """The ledger of one account and region, or one subscription. Reads are consistent. Trouble raises `CloudError`.

    A store inherits `announce` and `confirm`, unless it can write a record and its journal row in one call.
    """

    name: str

    def get(self, kind: RowKind, keys: Collection[str]) -> dict[str, Row]:
        """Those that exist."""

    def scan(self, kind: RowKind, start: str = "", stop: str = "") -> Iterator[Row]:
        """All rows, or those from `start` to before `stop`, in a fixed order.

        For keys of letters, digits, `-` and `.`, that is the order of the text.
        """

    def swap(self, kind: RowKind, swaps: Sequence[Swap]) -> dict[str, str]:
        """Write each row on condition of its revision. Gives the new revisions, leaving out the rows that had moved."""

    def put(self, kind: RowKind, bodies: Mapping[str, str | None]) -> None:
        """Write or, for None, delete these rows whatever they hold."""

    def fits(self, body: str) -> bool:
        """Whether the store can hold a row with this body. One that it cannot would fail its whole batch."""
        return True

    def announce(self, swaps: Sequence[Swap], entries: Sequence[JournalRow]) -> dict[str, str]:
        """Swap children's records as `swap` does, and store the journal rows of those that had not moved."""
        revisions = self.swap("child", swaps)
        self.put("journal", {entry.key: entry.body for entry in entries if entry.child in revisions})
        return revisions

    def confirm(self, swaps: Sequence[Swap], entries: Sequence[JournalRow]) -> None:
        """Swap children's records, and store every journal row, even if its record has moved or has no swap."""
        self.swap("child", swaps)
        self.put("journal", {entry.key: entry.body for entry in entries})


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    """The body of a row."""

    format: int = FORMAT

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


S = TypeVar("S", bound=Stored)


def decode(row: Row, kind: type[S]) -> S:
    """A later format is refused as that, whether or not it happens to fit."""
    try:
        body = _decoder(kind).decode(row.body)
    except msgspec.MsgspecError as error:
        with suppress(msgspec.MsgspecError):
            _check_format(_decoder(Stored).decode(row.body))
        raise CloudError("ledger-damaged", f"The ledger's row {row.key} cannot be read ({error}). Delete it.") from None
    _check_format(body)
    return cast(S, body)


@cache
def _decoder(kind: type[Stored]) -> msgspec.json.Decoder[Stored]:
    return msgspec.json.Decoder(kind)


def _check_format(body: Stored) -> None:
    if body.format > FORMAT:
        raise too_new(body.format)


def too_new(version: int) -> CloudError:
    message = f"The ledger has format {version} and this tagfollow reads up to {FORMAT}. Upgrade tagfollow."
    return CloudError("ledger-too-new", message, "transient")


def ledger_error(name: str, cause: str, *, absent: bool = False) -> CloudError:
    """Always worth another try, even a denial: work that was not recorded was not done."""
    code = "ledger-absent" if absent else "ledger-unavailable"
    return CloudError(code, f"The ledger {name} cannot be used: {cause}", "transient")


def too_large(name: str) -> CloudError:
    message = (
        f"Its record is too large for the ledger {name}, so its tags were left alone. A record sheds earlier values"
        " two hours after its last unanswered write; if this lasts, let fewer or shorter tags follow."
    )
    return CloudError("ledger-row-too-large", message)


def new_revision() -> str:
    """Random, so that a row that was deleted and written again never has an old revision."""
    return os.urandom(8).hex()
