"""`runs` and `undo` say exactly what was written, and take exactly that back."""

import json
import os
import time

import pytest

from tagfollow.engine.writer import Writer
from tagfollow.ledger import journal
from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow.report import new_run
from tagfollow.runtime.requests import SyncRequest
from tagfollow_aws import handler
from tagfollow_azure import function
from tagfollow_sandbox import Refuse
from tagfollow_sandbox.deliveries import queue_message, sqs_batch

DAY = 86400


def ledger_of(cloud):
    name = f"aws:{cloud.account}:{cloud.region}" if cloud.name == "aws" else f"azure:{cloud.subscription}"
    return SqliteLedger(os.path.abspath("ledger.db"), name)


@pytest.fixture
def run(cloud, tagfollow):
    def run(verb, *arguments, exit=0):
        yes = [] if verb in ("plan", "runs") else ["--yes"]
        return tagfollow(verb, cloud.name, *arguments, *cloud.scope, *yes, "--format", "json", exit=exit).json

    return run


@pytest.mark.parametrize("days", [3, 13, 40])
def test_a_sweeps_late_message_is_listed_and_undone_by_when_it_wrote(cloud, run, days):
    vm = cloud.vm({"Team": "a"}, os={})
    scope = cloud.region if cloud.name == "aws" else cloud.subscription
    request = SyncRequest(scope, resources=(vm.id.lower(),), run=new_run(time.time() - days * DAY))
    message = json.loads(request.message())
    if cloud.name == "aws":
        handler.Function(cloud.session(), ledger_of(cloud))(sqs_batch(message))
    else:
        function.Function(cloud.credential, cloud.subscription, ledger_of(cloud)).on_message(queue_message(message))
    assert [listed["changes"] for listed in run("runs", "--since", "2h")["runs"]] == [1]
    run("undo", "--since", "2h")
    assert cloud.tags(vm.os) == {}


class Killed(BaseException):
    pass


@pytest.fixture
def killed_after_two(cloud, run, monkeypatch):
    """Five disks with two changes each are journalled, and the process dies once two disks are written."""
    vms = [cloud.vm({"Name": f"vm-{n}", "Team": "a"}, os={}) for n in range(5)]

    def die(writer, attempts, *_, **__):
        for attempt in list(attempts.values())[:2]:
            cloud.set_tags(attempt.task.plan.child.id, attempt.task.plan.tags_after())
        patch.setattr(Writer, "_confirm", lambda *_: None)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Writer, "_send", die)
        run("apply")
    return vms


def counts(listed):
    return listed["changes"], listed["resources"], listed["unconfirmed"]


def test_a_killed_run_counts_only_the_changes_that_were_made(cloud, run, tagfollow, killed_after_two):
    assert list(map(counts, run("runs")["runs"])) == [(4, 2, 6)]
    assert "4 changes on 2 resources, 6 unconfirmed" in tagfollow("runs", cloud.name, *cloud.scope).out


def test_a_killed_run_gets_no_credit_for_what_the_next_one_made(run, killed_after_two, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    run("apply")
    assert list(map(counts, run("runs")["runs"])) == [(6, 3, 0), (4, 2, 6)]


def test_without_the_right_to_read_the_cloud_a_killed_runs_changes_stay_unconfirmed(cloud, run, killed_after_two):
    cloud.fail(lambda call: call.service in ("ec2", "arm"), Refuse(403, "Denied"), None)
    assert list(map(counts, run("runs")["runs"])) == [(0, 0, 10)]


@pytest.mark.parametrize("refused_first", [False, True])
def test_an_undone_refresh_waits_for_resume_and_is_then_made_again(azure, tagfollow, monkeypatch, refused_first):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    vm = azure.vm({"Cost": "200"}, os={"Cost": "100"})
    if refused_first:
        azure.fail(lambda call: call.write, Refuse(409, "ScopeLocked"))
        tagfollow("apply", "azure", "--yes", exit=1)
    tagfollow("apply", "azure", "--yes")
    tagfollow("undo", "azure", "--since", "1h", "--yes")
    findings = tagfollow("apply", "azure", "--yes", "--format", "json").json["findings"]
    assert [finding["kind"] for finding in findings] == ["contested"] and azure.tags(vm.os) == {"Cost": "100"}
    tagfollow("apply", "azure", "--yes", "--resume")
    assert azure.tags(vm.os) == {"Cost": "200"}


def test_the_journal_has_the_id_by_which_the_audit_log_knows_the_event(cloud, replay, tagfollow):
    vm = cloud.vm({"Team": "a"}, os={})
    event = cloud.event(vm)
    id = event["id"] if cloud.name == "aws" else event["data"].setdefault("correlationId", "1f8b3e25-8b65")
    replay(event)
    assert [entry.event for entry in journal.entries(ledger_of(cloud))] == [id]
    assert f"event {id}" in tagfollow("explain", vm.os).out
