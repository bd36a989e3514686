import json
import os
import subprocess
import sys

import pytest

from tagfollow import __version__
from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow.runtime.requests import SyncRequest
from tagfollow.runtime.sweep import Progress


def test_the_table_shows_tag_text_as_text(cloud, tagfollow, tmp_path):
    vm = cloud.vm({"Team": "[red]a\x9b2J\n", "Empty": ""}, os={})
    (tmp_path / "e.json").write_text(json.dumps(cloud.event(vm)))
    out = tagfollow("replay", "e.json").out
    assert '+ Team = "[red]a\\u009b2J\\n"' in out and '+ Empty = ""' in out and "2 changes made on 1 resource" in out


def test_a_dry_run_leaves_no_trace(cloud, replay, tmp_path):
    report = replay(cloud.event(cloud.vm({"Team": "a"}, os={})), "--dry-run")
    assert report["dry_run"] and len(report["changes"]) == 1
    assert cloud.writes == [] and not (tmp_path / "ledger.db").exists()


@pytest.mark.parametrize("options", [["--dry-run"], []])
@pytest.mark.parametrize("with_event", [False, True])
def test_a_sweep_covers_the_whole_fleet_once_and_leaves_the_cursor(cloud, replay, tmp_path, options, with_event):
    vms = [cloud.vm({"Team": "a"}, os={}) for _ in range(3)]
    home = cloud.scope[1]
    scope = f"aws:{cloud.account}:{home}" if cloud.name == "aws" else f"azure:{home}"
    ledger = SqliteLedger(tmp_path / "ledger.db", scope)
    ledger.put("control", {"sweep": Progress("2").encode()})
    before = ledger.get("control", ["sweep"])
    sweep = json.loads(SyncRequest(home, sweep=True).message())
    report = replay([sweep, cloud.event(vms[2])] if with_event else sweep, *options)
    assert sorted(change["resource"] for change in report["changes"]) == sorted(vm.os.lower() for vm in vms)
    assert ledger.get("control", ["sweep"]) == before and len(list(ledger.scan("child"))) == (0 if options else 3)


def test_one_bad_file_stops_all_before_any_call(aws, tagfollow, tmp_path):
    (tmp_path / "good.json").write_text(json.dumps(aws.event(aws.vm({"Team": "a"}))))
    (tmp_path / "bad.json").write_text("{")
    assert "bad.json: is not JSON" in tagfollow("replay", "good.json", "bad.json", exit=2).err and aws.calls == []


def test_missing_aws_credentials_are_one_line(aws, replay, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    (failure,) = replay(aws.event(aws.vm({"Team": "a"})), exit=1)["failures"]
    assert failure["code"] == "no-credentials" and "\n" not in failure["message"]


def test_an_unreachable_endpoint_is_one_line(cloud, replay, monkeypatch):
    with type(cloud)() as stopped:
        closed = stopped.url
    for name in ("AWS_ENDPOINT_URL", "TAGFOLLOW_ARM_ENDPOINT"):
        monkeypatch.setenv(name, closed)
    (failure,) = replay(cloud.event(cloud.vm({"Team": "a"})), exit=1)["failures"]
    assert failure["code"] == "unreachable" and closed in failure["message"] and "\n" not in failure["message"]


@pytest.mark.parametrize(("argument", "shown"), [("--help", "Examples"), ("--version", __version__)])
def test_help_and_version_import_no_cloud_sdk(argument, shown):
    command = [sys.executable, "-X", "importtime", "-c", "from tagfollow_cli.main import main; main()", argument]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown in done.stdout and " click" in done.stderr
    assert "boto" not in done.stderr and " azure" not in done.stderr
    assert "jinja2" not in done.stderr


def test_the_demo_shows_tags_following_on_both_clouds():
    command = [sys.executable, "-c", "from tagfollow_cli.main import main; main()", "demo"]
    out = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | {"COLUMNS": "200"}
    ).stdout
    assert "--take-over CostCenter" in out and "CostCenter 100 → 200  (taken; apply" in out
    assert "--costs bill.csv" in out and "USD" in out.partition("What remains, by cause")[2]
    assert "! backup Environment: 1 resource" in out and "! expiry ExpiresOn: 1 resource" in out
    for cloud in out.split("Event Grid"):
        assert "~CostCenter=200 Name=shop-db" in cloud and "+Backup" not in cloud
        assert "+CostCenter=200 Name=shop-logs +Trial=yes" in cloud
        assert "Name=shop-logs -Trial" in cloud and "arrives again (0 writes)" in cloud
