"""The ledger in Azure Table Storage: one partition for each subscription and kind of row."""

import hashlib
import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from azure.core import MatchConditions
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, HttpResponseError
from azure.data.tables import TableClient, TableEntity, TableTransactionError, UpdateMode

from tagfollow.cloud.pace import in_parallel, sized_batches
from tagfollow.errors import BadInput
from tagfollow.ledger.store import Ledger, Row, RowKind, Swap, ledger_error, new_revision

from . import ids
from .arm.api import first_line

_PIECE = 16_000  # a property holds 64 KiB of UTF-16, in which a character takes up to four bytes
_BODY_BYTES = 1_000_000  # an entity holds 1 MiB and 252 properties; this is at most 32 pieces
_TRANSACTION_ROWS, _TRANSACTION_BYTES = 100, 4_000_000  # the limit is 4 MiB as sent
_ROW_OVERHEAD = 2000  # each row of a transaction is an HTTP request of its own
_ROWS_PER_KEY = 8  # how many rows per key `get` reads in ranges before it asks for single rows
_PLAIN = re.compile(r"[A-Za-z0-9.-]{1,100}")
_CONFLICT = ("EntityAlreadyExists", "UpdateConditionNotSatisfied", "ResourceNotFound", "EntityNotFound")


def table_at(url: str, credential: TokenCredential) -> TableClient:
    if not (match := re.fullmatch(r"(https://[^?#]+)/(\w+)/?", url)):
        raise BadInput("a table's URL looks like https://ACCOUNT.table.core.windows.net/tagfollow")
    return TableClient(match[1], match[2], credential=credential, retry_total=3, connection_timeout=10, read_timeout=30)


class TableLedger(Ledger):
    def __init__(self, table: TableClient, subscription: str) -> None:
        self.name = f"{table.url.partition('?')[0]}/{table.table_name}"
        self._table, self._subscription = table, subscription.lower()

    def get(self, kind: RowKind, keys: Collection[str]) -> dict[str, Row]:
        return {key: _row(entity) for key, entity in self._entities(kind, keys).items()}

    def scan(self, kind: RowKind, start: str = "", stop: str = "") -> Iterator[Row]:
        with self._errors():
            yield from map(
                _row, self._query(kind, "RowKey ge @a and RowKey lt @b", start and _row_key(start), stop or "~", 1000)
            )

    def swap(self, kind: RowKind, swaps: Sequence[Swap]) -> dict[str, str]:
        pending = self._transactions(kind, swaps)
        sent = in_parallel(lambda batch: self._commit(kind, batch), pending)
        return {key: revision for _, revisions in sent for key, revision in revisions.items()}

    def put(self, kind: RowKind, bodies: Mapping[str, str | None]) -> None:
        def upsert(batch: list[Swap]) -> None:
            entities = (self._entity(kind, row.key, row.body or "") for row in batch)
            self._table.submit_transaction([("upsert", entity, {"mode": UpdateMode.REPLACE}) for entity in entities])

        kept = [Swap(key, body, None) for key, body in bodies.items() if body is not None]
        gone = [self._entity(kind, key, "") for key, body in bodies.items() if body is None]
        with self._errors():
            list(in_parallel(upsert, self._transactions(kind, kept)))
            list(in_parallel(self._table.delete_entity, gone))  # in a transaction, one absent row would fail all

    def fits(self, body: str) -> bool:
        """Azure counts an entity in UTF-16, and Azurite as escaped JSON."""
        return max(len(body.encode("utf-16-le")), len(json.dumps(body))) <= _BODY_BYTES

    def _transactions(self, kind: RowKind, swaps: Sequence[Swap]) -> list[list[Swap]]:
        def bytes_sent(swap: Swap) -> int:
            """The SDK escapes all but ASCII, so that a CJK character takes six bytes."""
            return len(json.dumps(self._entity(kind, swap.key, swap.body or ""))) + _ROW_OVERHEAD

        return sized_batches(swaps, _TRANSACTION_ROWS, _TRANSACTION_BYTES, bytes_sent)

    def _commit(self, kind: RowKind, swaps: list[Swap]) -> dict[str, str]:
        """Write the rows whose revisions still match, and return their new revisions.

        One conflict fails a transaction and Azure names only the first, so a read finds them all before the retry. The
        stamp identifies our own rows, in case the SDK repeated a transaction that had succeeded.
        """
        stamp = new_revision()
        while swaps:
            with self._errors():
                try:
                    replies = self._table.submit_transaction([self._operation(kind, swap, stamp) for swap in swaps])
                    return {s.key: str(r.get("etag") or "deleted") for s, r in zip(swaps, replies, strict=True)}
                except TableTransactionError as error:
                    if _code(error) not in _CONFLICT:
                        raise
                    named = swaps[error.index]
            stored = self._entities(kind, [swap.key for swap in swaps])
            revisions = {key: _revision(entity) for key, entity in stored.items()}
            if ours := {key: revisions[key] for key, entity in stored.items() if entity.get("stamp") == stamp}:
                return ours
            unchanged = [swap for swap in swaps if revisions.get(swap.key) == swap.revision]
            swaps = unchanged if len(unchanged) < len(swaps) else [swap for swap in swaps if swap is not named]
        return {}

    def _operation(self, kind: RowKind, swap: Swap, stamp: str) -> Any:
        entity = self._entity(kind, swap.key, swap.body or "") | {"stamp": stamp}
        condition = {"etag": swap.revision, "match_condition": MatchConditions.IfNotModified}
        if swap.body is None:
            return "delete", entity, condition
        if swap.revision is None:
            return "create", entity
        return "update", entity, {"mode": UpdateMode.REPLACE, **condition}

    def _entities(self, kind: RowKind, keys: Collection[str]) -> dict[str, TableEntity]:
        """Read short ranges of neighbouring keys, as there is no batch read and `or` scans the whole partition.

        If the keys turn out to be scattered, ranges would cover the partition too, so the rest are read one by one.
        """

        def read(first: str, last: str, size: int) -> list[TableEntity]:
            with self._errors():
                return list(islice(self._query(kind, "RowKey ge @a and RowKey le @b", first, last, size), size))

        wanted = set(keys)
        pending, allowance = sorted(map(_row_key, wanted)), _ROWS_PER_KEY * len(wanted)
        found: list[TableEntity] = []
        while pending and allowance > 0:
            size = min(2 * len(pending) + 8, 1000)
            page = read(pending[0], pending[-1], size)
            found += [entity for entity in page if entity["key"] in wanted]
            allowance -= len(page)
            pending = pending[bisect_right(pending, page[-1]["RowKey"]) :] if len(page) == size else []
        found += [entity for _, page in in_parallel(lambda key: read(key, key, 1), pending) for entity in page]
        return {entity["key"]: entity for entity in found}

    def _query(self, kind: RowKind, condition: str, a: str, b: str, size: int) -> Iterator[TableEntity]:
        parameters = {"partition": f"{self._subscription}.{kind}", "a": a, "b": b}
        query = f"PartitionKey eq @partition and {condition}"
        return iter(self._table.query_entities(query, parameters=parameters, results_per_page=size))

    def _entity(self, kind: RowKind, key: str, body: str) -> dict[str, str]:
        pieces = {f"body{n}": body[at : at + _PIECE] for n, at in enumerate(range(0, len(body), _PIECE))}
        return {"PartitionKey": f"{self._subscription}.{kind}", "RowKey": _row_key(key), "key": key, **pieces}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except AzureError as error:
            code = _code(error)
            cause = f"{code}: {first_line(error)}" if code else first_line(error)
            raise ledger_error(self.name, cause, absent=code == "TableNotFound") from None


def _code(error: AzureError) -> str:
    """Return the error's code. Some of the SDK's errors carry it, and for others it is only in the reply."""
    code = getattr(error, "error_code", None)
    if not code and isinstance(error, HttpResponseError) and error.response is not None:
        found = re.search(r'"code":\s*"(\w+)"', error.response.text())
        code = found and found[1]
    return str(getattr(code, "value", code) or "")


def _row_key(key: str) -> str:
    """Hash an id, since a row key may not hold `/`. Its group and name come first, to keep a VM's disks together."""
    if _PLAIN.fullmatch(key):
        return key
    near = re.sub(r"[^a-z0-9.-]", "_", f"{ids.split(key).group[:40]}.{key.rpartition('/')[2][:60]}")
    return f"{near}_{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def _row(entity: TableEntity) -> Row:
    count = sum(name.startswith("body") for name in entity)
    return Row(entity["key"], "".join(entity[f"body{n}"] for n in range(count)), _revision(entity))


def _revision(entity: TableEntity) -> str:
    return str(entity.metadata["etag"])
