"""The ledger in a DynamoDB table with the hash key `kind` and the range key `key`."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from botocore.config import Config

from tagfollow.cloud.pace import backoff, batches, in_parallel, sized_batches
from tagfollow.errors import CloudError
from tagfollow.ledger.store import JournalRow, Ledger, Row, RowKind, Swap, ledger_error, new_revision

from .sdk import Clients, errors

PREFIX = "dynamodb:"
_CONFIG = Config(retries={"mode": "standard", "total_max_attempts": 4}, connect_timeout=5, read_timeout=15)
_TRIES = 6
_BODY_BYTES = 400_000  # an item holds 409,600 bytes; the rest is for its key and for what `confirm` adds
_ROW_OVERHEAD = 2500  # the longest key, and a revision
_CALL_BYTES = 4_000_000  # a transaction holds 4 MiB. Escaped as JSON, this is also within any request's 16 MiB
_TRANSACTION_ROWS = 100
# The reasons for each row of a cancelled transaction. A single write's error code adds "Exception" to these.
_CONFLICT, _NO_ERROR = "ConditionalCheckFailed", "None"
_BUSY = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded"}


class _Write(NamedTuple):
    """A swap and its journal row, which share a transaction."""

    swap: Swap
    revision: str
    entry: JournalRow | None

    @property
    def bytes(self) -> int:
        return _bytes(self.swap.body) + (_bytes(self.entry.body) if self.entry else 0)


class DynamoDbLedger(Ledger):
    """IAM has no action for a transaction. It needs the permissions `PutItem` and `DeleteItem`."""

    def __init__(self, clients: Clients, table: str) -> None:
        self.name, self._table = PREFIX + table, table
        with errors():
            self._client: Any = clients("dynamodb", config=_CONFIG)

    def get(self, kind: RowKind, keys: Collection[str]) -> dict[str, Row]:
        rows = {}
        for batch in batches(dict.fromkeys(keys), 100):
            request = {"Keys": [_key(kind, key) for key in batch], "ConsistentRead": True}
            for reply in self._until_processed("batch_get_item", "UnprocessedKeys", request):
                rows.update({row.key: row for row in map(_row, reply["Responses"].get(self._table, ()))})
        return rows

    def scan(self, kind: RowKind, start: str = "", stop: str = "") -> Iterator[Row]:
        query: dict[str, Any] = {
            "KeyConditionExpression": "#kind = :kind",
            "ExpressionAttributeNames": {"#kind": "kind"},
            "ExpressionAttributeValues": {":kind": {"S": kind}},
        }
        if start:
            query["KeyConditionExpression"] += " AND #key >= :start"
            query["ExpressionAttributeNames"]["#key"] = "key"
            query["ExpressionAttributeValues"][":start"] = {"S": start}
        with self._errors():
            for page in self._client.get_paginator("query").paginate(
                TableName=self._table, ConsistentRead=True, **query
            ):
                for row in map(_row, page["Items"]):
                    if stop and row.key >= stop:
                        return
                    yield row

    def swap(self, kind: RowKind, swaps: Sequence[Swap]) -> dict[str, str]:
        return self._swap(kind, swaps, ())

    def announce(self, swaps: Sequence[Swap], entries: Sequence[JournalRow]) -> dict[str, str]:
        return self._swap("child", swaps, entries)

    def confirm(self, swaps: Sequence[Swap], entries: Sequence[JournalRow]) -> None:
        stored = self._swap("child", swaps, entries)
        self.put("journal", {entry.key: entry.body for entry in entries if entry.child not in stored})

    def put(self, kind: RowKind, bodies: Mapping[str, str | None]) -> None:
        for batch in sized_batches(bodies.items(), 25, _CALL_BYTES, lambda row: _bytes(row[1])):
            requests = [
                {"DeleteRequest": {"Key": _key(kind, key)}}
                if body is None
                else {"PutRequest": {"Item": _item(kind, key, body, new_revision())}}
                for key, body in batch
            ]
            self._until_processed("batch_write_item", "UnprocessedItems", requests)

    def fits(self, body: str) -> bool:
        return len(body.encode()) <= _BODY_BYTES

    def _swap(self, kind: RowKind, swaps: Sequence[Swap], entries: Sequence[JournalRow]) -> dict[str, str]:
        entry_of = {entry.child: entry for entry in entries}
        writes = (_Write(swap, new_revision(), entry_of.get(swap.key)) for swap in swaps)
        size = _TRANSACTION_ROWS // 2 if entries else _TRANSACTION_ROWS
        pending = sized_batches(writes, size, _CALL_BYTES, lambda write: write.bytes)
        sent = in_parallel(lambda batch: self._commit(kind, batch), pending)
        return {write.swap.key: write.revision for _, stored in sent for write in stored}

    def _commit(self, kind: RowKind, writes: list[_Write]) -> list[_Write]:
        """Return the writes that were stored. A conflict cancels a transaction, so the rest are sent again."""
        waits = 0
        while writes:
            actions = [(write.swap.key, action) for write in writes for action in self._actions(kind, write)]
            reasons = self._send([action for _, action in actions])
            if not reasons:
                break
            if refusals := set(reasons) - {_CONFLICT, _NO_ERROR, *_BUSY}:
                raise ledger_error(self.name, f"DynamoDB cancelled a transaction: {', '.join(sorted(refusals))}")
            if conflicts := {key for (key, _), reason in zip(actions, reasons, strict=True) if reason == _CONFLICT}:
                writes = [write for write in writes if write.swap.key not in conflicts]
            elif (waits := waits + 1) < _TRIES:
                time.sleep(backoff(waits - 1, 0) / 4)
            else:
                causes = ", ".join(sorted(_BUSY.intersection(reasons)))
                raise ledger_error(self.name, f"DynamoDB keeps cancelling a write: {causes}")
        return writes

    def _actions(self, kind: RowKind, write: _Write) -> Iterator[dict[str, Any]]:
        """The condition also accepts our new revision, so repeating a write that succeeded is not a conflict."""
        swap, values = write.swap, {":new": {"S": write.revision}}
        if swap.revision:
            values[":old"] = {"S": swap.revision}
        expected = "revision = :old" if swap.revision else "attribute_not_exists(revision)"
        request = {
            "TableName": self._table,
            "ConditionExpression": f"{expected} OR revision = :new",
            "ExpressionAttributeValues": values,
        }
        if swap.body is None:
            yield {"Delete": {**request, "Key": _key(kind, swap.key)}}
        else:
            yield {"Put": {**request, "Item": _item(kind, swap.key, swap.body, write.revision)}}
        if entry := write.entry:
            yield {"Put": {"TableName": self._table, "Item": _item("journal", entry.key, entry.body, write.revision)}}

    def _send(self, actions: list[dict[str, Any]]) -> list[str]:
        """Return a reason for each action, or none on success. A transaction costs double, so one row avoids it."""
        errors = self._client.exceptions
        with self._errors():
            try:
                match actions:
                    case [{"Put": request}]:
                        self._client.put_item(**request)
                    case [{"Delete": request}]:
                        self._client.delete_item(**request)
                    case _:
                        self._client.transact_write_items(TransactItems=actions)
            except (errors.ConditionalCheckFailedException, errors.TransactionConflictException) as error:
                return [error.response["Error"]["Code"].removesuffix("Exception")] * len(actions)
            except errors.TransactionCanceledException as error:
                if not (reasons := error.response.get("CancellationReasons")):
                    raise
                return [reason.get("Code", _NO_ERROR) for reason in reasons]
        return []

    def _until_processed(self, operation: str, rest: str, request: Any) -> list[Any]:
        """Repeat a batch call until it is complete. A partly throttled call succeeds and returns what is left."""
        replies, items = [], {self._table: request}
        for retry in range(_TRIES):
            with self._errors():
                replies.append(getattr(self._client, operation)(RequestItems=items))
            if not (items := replies[-1].get(rest)):
                return replies
            time.sleep(backoff(retry, 0) / 4)
        raise ledger_error(self.name, "DynamoDB keeps throttling it")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with errors():
                yield
        except CloudError as error:
            if error.code == "no-credentials":
                raise
            raise ledger_error(self.name, str(error), absent=error.code == "ResourceNotFoundException") from None


def _bytes(body: str | None) -> int:
    return len((body or "").encode()) + _ROW_OVERHEAD


def _key(kind: RowKind, key: str) -> dict[str, Any]:
    return {"kind": {"S": kind}, "key": {"S": key}}


def _item(kind: RowKind, key: str, body: str, revision: str) -> dict[str, Any]:
    return _key(kind, key) | {"body": {"S": body}, "revision": {"S": revision}}


def _row(item: dict[str, Any]) -> Row:
    return Row(item["key"]["S"], item["body"]["S"], item["revision"]["S"])
