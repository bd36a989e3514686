"""The contract that all three ledgers keep."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow.ledger.store import Swap
from tagfollow_aws.ledger import DynamoDbLedger
from tagfollow_azure.ledger import TableLedger

GROUP = "/subscriptions/11111111-1111-4111-8111-111111111111/resourcegroups/rg-größe(1)"
DISK = GROUP + "/providers/microsoft.compute/disks/o'disk"


@pytest.fixture(params=["sqlite", "dynamodb", "table"])
def open_ledger(request, tmp_path):
    """Opens the ledger of a region or subscription; all of them in the same store."""
    if request.param == "sqlite":
        return lambda scope: SqliteLedger(tmp_path / "ledger.db", scope)
    if request.param == "dynamodb":
        aws = request.getfixturevalue("aws")
        return lambda scope: DynamoDbLedger(aws.session(scope).client, aws.create_table(region=scope))
    table = request.getfixturevalue("azure_table")
    return lambda scope: TableLedger(table, scope)


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("eu-west-1")


def bodies(rows):
    return {row.key: row.body for row in rows}


def test_an_empty_ledger_has_nothing(ledger):
    assert ledger.get("child", [DISK]) == ledger.get("child", []) == ledger.swap("child", []) == {}
    assert list(ledger.scan("child")) == []


def test_a_row_is_written_only_at_the_expected_revision(ledger):
    first = ledger.swap("child", [Swap(DISK, "1", None)])[DISK]
    assert ledger.swap("child", [Swap(DISK, "lost", None)]) == {}
    second = ledger.swap("child", [Swap(DISK, "2", first)])[DISK]
    assert ledger.swap("child", [Swap(DISK, "lost", first), Swap("other", "3", None)]).keys() == {"other"}
    assert ledger.get("child", [DISK]) == {DISK: (DISK, "2", second)}


def test_a_row_is_deleted_only_at_the_expected_revision_and_is_not_brought_back(ledger):
    first = ledger.swap("child", [Swap(DISK, "1", None)])[DISK]
    second = ledger.swap("child", [Swap(DISK, "2", first)])[DISK]
    assert ledger.swap("child", [Swap(DISK, None, first)]) == {}
    assert DISK in ledger.swap("child", [Swap(DISK, None, second)])
    assert ledger.swap("child", [Swap(DISK, "3", second)]) == ledger.get("child", [DISK]) == {}


def test_of_writers_that_race_exactly_one_wins(ledger):
    revision = ledger.swap("child", [Swap(DISK, "0", None)])[DISK]
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda n: bool(ledger.swap("child", [Swap(DISK, str(n), revision)])), range(6)))
    assert sum(won) == 1 and ledger.get("child", [DISK])[DISK].body == str(won.index(True))


def test_put_replaces_and_deletes_whatever_is_there(ledger):
    ledger.put("pause", {"*": "x" * 40_000, DISK: "1"})
    ledger.put("pause", {"*": "2", DISK: None, "never-there": None})
    assert bodies(ledger.scan("pause")) == {"*": "2"}


def test_many_rows_are_read_in_batches_close_together_or_far_apart(ledger):
    rows = {f"{DISK}{n:03}": str(n) for n in range(520)}
    ledger.put("child", rows)
    assert bodies(ledger.get("child", [*rows, "absent"]).values()) == bodies(ledger.scan("child")) == rows
    apart = list(rows)[::100]
    assert bodies(ledger.get("child", apart).values()) == {key: rows[key] for key in apart}


def test_a_scan_gives_a_range_in_order(ledger):
    keys = ["20260101T000000Z-aa.1", "20260102T000000Z-aa.1", "20260102T000000Z-bb.1", "20260103T000000Z-aa.1"]
    ledger.put("journal", dict.fromkeys(reversed(keys), "x"))
    assert [row.key for row in ledger.scan("journal", "20260102", keys[3])] == keys[1:3]
    assert [row.key for row in ledger.scan("journal", start=keys[2])] == keys[2:]
    assert [row.key for row in ledger.scan("journal", stop="20260102")] == keys[:1]


def test_the_largest_record_comes_back_whole(ledger):
    body = "😀é\"'\\" * 20_000
    ledger.swap("child", [Swap(DISK, body, None)])
    assert ledger.get("child", [DISK])[DISK].body == body


def test_kinds_and_scopes_are_kept_apart(ledger, open_ledger):
    ledger.put("child", {DISK: "1"})
    other = open_ledger("us-east-1")
    assert list(ledger.scan("pause")) == list(other.scan("child")) == []
    assert ledger.get("pause", [DISK]) == other.get("child", [DISK]) == {}
