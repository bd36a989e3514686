"""Faults at the wire, through the real SDKs: nothing is lost, no tag precedes its record, and the cause is named."""

import sqlite3
from contextlib import closing

import pytest

from tagfollow.ledger import sqlite
from tagfollow.ledger.store import FORMAT
from tagfollow_aws.ledger import DynamoDbLedger
from tagfollow_azure import places
from tagfollow_sandbox import Drop, EmptyPage, Refuse

THROTTLED = {"aws": Refuse(503, "RequestLimitExceeded"), "azure": Refuse(429, "TooManyRequests", 1)}
EXPIRED = {"aws": Refuse(400, "RequestExpired"), "azure": Refuse(401, "ExpiredAuthenticationToken")}
BROKEN = dict.fromkeys(THROTTLED, Refuse(500, "InternalError"))
DROPPED = dict.fromkeys(THROTTLED, Drop())
LANDED = dict.fromkeys(THROTTLED, Drop(after=True))


def reads(call):
    return call.service in ("ec2", "arm") and not call.write


def writes(call):
    return call.service in ("ec2", "arm") and call.write


def cause(fault):
    return fault.code if isinstance(fault, Refuse) else "unanswered"


def assert_nothing_was_lost(cloud, replay, vm):
    """Whatever landed is known as ours: it follows a change and then a removal."""
    cloud._traps.clear()
    for tags in ({"Team": "next"}, {}):
        cloud.set_tags(vm.id, tags)
        assert replay(cloud.event(vm))["findings"] == [] and cloud.tags(vm.os) == tags


@pytest.mark.parametrize("faults", [THROTTLED, EXPIRED, BROKEN, DROPPED])
def test_a_read_survives_three_faults_and_names_a_lasting_one(cloud, replay, faults):
    vm, fault = cloud.vm({"Team": "a"}, os={}), faults[cloud.name]
    cloud.fail(reads, fault, 3)
    assert replay(cloud.event(vm))["failures"] == []
    cloud.fail(reads, fault, None)
    (failure,) = replay(cloud.event(vm), exit=1)["failures"]
    assert (failure["code"], failure["retry"]) == (cause(fault), True) and cloud.tags(vm.os) == {"Team": "a"}


@pytest.mark.parametrize("faults", [THROTTLED, EXPIRED])
def test_a_refused_write_is_made_again_from_a_new_read(cloud, replay, faults):
    vm = cloud.vm({"Team": "a"}, os={})
    cloud.fail(writes, faults[cloud.name])
    assert len(replay(cloud.event(vm))["changes"]) == 1
    assert "".join("w" if writes(call) else "r" for call in cloud.calls if reads(call) or writes(call)) == "rrwrrwr"


@pytest.mark.parametrize("faults", [BROKEN, DROPPED, LANDED])
def test_an_unanswered_write_is_sent_once_and_is_no_success(cloud, replay, faults):
    vm, fault = cloud.vm({"Team": "a"}, os={}), faults[cloud.name]
    cloud.fail(writes, fault)
    report = replay(cloud.event(vm), exit=1)
    assert report["changes"] == [] and len(cloud.writes) == 1
    assert [(failure["code"], failure["retry"]) for failure in report["failures"]] == [(cause(fault), True)]
    assert_nothing_was_lost(cloud, replay, vm)


def test_an_empty_page_with_a_next_token_is_not_the_end(cloud, tagfollow):
    vm = cloud.vm({"Team": "a"}, os={})
    cloud.fail(reads, EmptyPage(), None)
    tagfollow("apply", cloud.name, "--yes")
    assert cloud.tags(vm.os) == {"Team": "a"}


def test_a_list_that_fails_half_way_reports_what_it_had_done(aws, tagfollow):
    vms = [aws.vm({"Team": "a"}) for _ in range(7)]
    aws.page_size = 5
    aws.fail(lambda call: "NextToken" in call.parameters, BROKEN["aws"], None)
    report = tagfollow("apply", "aws", "--yes", "--format", "json", exit=1).json
    assert len(report["changes"]) == sum(bool(aws.tags(vm.os)) for vm in vms) == 5
    assert [failure["resource"] for failure in report["failures"]] == [aws.region]


@pytest.mark.parametrize(
    ("action", "skip", "written"),
    [("BatchGetItem", 1, False), ("TransactWriteItems", 0, False), ("TransactWriteItems", 1, True)],
)
def test_dynamodb_failing_at_any_step_loses_nothing(aws, replay, monkeypatch, action, skip, written):
    monkeypatch.setenv("TAGFOLLOW_LEDGER", f"dynamodb:{aws.create_table('trial')}")
    vm = aws.vm({"Team": "a"})
    denied = Refuse(400, "AccessDeniedException")
    aws.fail(lambda call: call.action == action and sum(c.action == action for c in aws.calls) > skip, denied, None)
    report = replay(aws.event(vm), exit=1)
    (failure,) = report["failures"]
    assert failure["retry"] and "dynamodb:trial" in failure["message"] and denied.code in failure["message"]
    assert len(aws.writes) == len(report["changes"]) == written
    assert_nothing_was_lost(aws, replay, vm)


def test_a_dynamodb_reply_that_is_lost_after_the_record_landed_loses_nothing(aws, replay, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_LEDGER", f"dynamodb:{aws.create_table('trial')}")
    vm = aws.vm({"Team": "a"})
    aws.fail(lambda call: call.action == "TransactWriteItems", Drop(after=True))
    assert len(replay(aws.event(vm))["changes"]) == 1
    assert_nothing_was_lost(aws, replay, vm)


def test_what_dynamodb_leaves_unprocessed_is_asked_for_again(aws):
    ledger = DynamoDbLedger(aws.session().client, aws.create_table())
    ledger.put("child", {"a": "1"})
    left = [{"tagfollow": {"Keys": [{"kind": {"S": "child"}, "key": {"S": "a"}}]}}]
    hold_back = lambda parsed, **_: left and parsed.update(Responses={}, UnprocessedKeys=left.pop())  # noqa: E731
    ledger._client.meta.events.register("after-call.dynamodb.BatchGetItem", hold_back)
    assert ledger.get("child", ["a"])["a"].body == "1" and not left


def test_a_table_that_is_gone_stops_every_write(azure, azure_table, replay, monkeypatch):
    monkeypatch.setattr(places, "table_at", lambda url, credential: azure_table)
    azure_table.delete_table()
    (failure,) = replay(azure.event(azure.vm({"Team": "a"}, os={})), "--ledger", "https://x/t", exit=1)["failures"]
    assert "TableNotFound" in failure["message"] and azure.writes == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("BEGIN IMMEDIATE", "database is locked"),
        (f"PRAGMA user_version = {FORMAT + 1}", "Upgrade tagfollow"),
        ("PRAGMA application_id = 7", "another program's database"),
        (f"UPDATE rows SET body = json_set(body, '$.format', {FORMAT + 1})", "Upgrade tagfollow"),
        ("UPDATE rows SET body = '{'", "cannot be read"),
    ],
)
def test_a_sqlite_ledger_that_cannot_be_used_is_left_as_it_is(aws, replay, tmp_path, monkeypatch, statement, message):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.05)
    vm = aws.vm({"Team": "a"})
    replay(aws.event(vm))
    aws.tag(vm.id, Team="b")
    with closing(sqlite3.connect("ledger.db", isolation_level=None)) as db:
        db.execute(statement)
        before = db.execute("SELECT * FROM rows").fetchall()
        (failure,) = replay(aws.event(vm), exit=1)["failures"]
        assert db.execute("SELECT * FROM rows").fetchall() == before
    assert message in failure["message"] and aws.tags(vm.os) == {"Team": "a"}


def test_a_file_that_is_no_ledger_is_not_overwritten(aws, replay, tmp_path):
    (tmp_path / "ledger.db").write_text("notes " * 100)
    (failure,) = replay(aws.event(aws.vm({"Team": "a"})), exit=1)["failures"]
    assert "not a database" in failure["message"] and (tmp_path / "ledger.db").read_text() == "notes " * 100
