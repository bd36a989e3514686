"""Events and policies as people save them, and the stated limits."""

import base64
import io
import json
import sys

import pytest

from samples import NAMES, ROOT, sample
from tagfollow.errors import BadInput
from tagfollow.policy import file
from tagfollow.policy.file import given_policy
from tagfollow.policy.patterns import Patterns
from tagfollow_cli.fleet import event_files
from tagfollow_cli.fleet.event_files import read_events

SAVED = ROOT / "examples" / "saved-events"
VM = sample("azure/tags-write-vm.cloudevents")["subject"].lower()
STATE = sample("aws/instance-state-running")
LINE = json.dumps(STATE)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="saved.json"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


def named(*names):
    return [id for _, work in read_events(names) for id in work.resources]


@pytest.mark.parametrize("path", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_each_saved_form_names_its_vm(path):
    assert named(str(path)) == [NAMES["instance"] if path.name.startswith("aws") else VM]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_json_lines_and_policies_from_windows(saved, encoding):
    assert len(named(saved(f"{LINE}\r\n\r\n{LINE}\r\n".encode(encoding)))) == 2
    policy = given_policy(saved('exclude = "Pôle"\r\nfollow = "os"\r\n'.encode(encoding), "p.toml")).parse()
    assert not policy.includes("pôle") and policy.follow == ("os",)


def test_a_folder_is_read_to_its_depth_without_hidden_files(saved, tmp_path):
    saved(LINE, "a.json"), saved(LINE, "2026/b"), saved(b"\x00\x01", ".DS_Store")
    assert len(named(str(tmp_path))) == 2


def test_standard_input_takes_a_message_that_a_sweep_queued(monkeypatch):
    bodies = [
        {"tagfollow": {"scope": scope, "resources": [id]}} for scope, id in (("eu-west-1", "i-1"), (VM[15:51], VM))
    ]
    text = json.dumps({"Messages": [{"Body": json.dumps(body)} for body in bodies]})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert [(cloud, work.resources) for cloud, work in read_events(["-"])] == [("aws", ("i-1",)), ("azure", (VM,))]


def test_a_whole_log_may_hold_other_services_and_failed_calls(saved):
    record, entry = (
        json.loads((SAVED / f"{n}.json").read_text()) for n in ("aws-cloudtrail-console", "azure-activity-log")
    )
    trail = [
        record,
        record | {"eventSource": "iam.amazonaws.com", "awsRegion": "aws-global"},
        record | {"errorCode": "X"},
    ]
    log = [entry, entry | {"status": {"value": "Failed"}}, entry | {"resourceId": "/tenants/t", "operationName": "x"}]
    assert named(saved(json.dumps({"Records": trail}) + json.dumps({"value": log}))) == [NAMES["instance"], VM]


@pytest.mark.parametrize("time", ["2026-10-01 09:15:27.1234567Z", "2026-10-01T11:15:27+02:00", "2026-10-01T09:15:27"])
def test_a_time_may_be_spelled_in_any_iso_way(saved, time):
    (grid,) = sample("azure/tags-write-vm.eventgrid")
    events = [
        grid | {"eventTime": time},
        sample("azure/vm-update.cloudevents") | {"time": time},
        STATE | {"time": time},
    ]
    assert [int(work.time) for _, work in read_events([saved(json.dumps(events))])] == [1790846127] * 3


@pytest.mark.parametrize(("text", "message"), [('// note\n{"mode": "copy"}', "not valid JSON"), ("[]", "JSON object")])
def test_a_policy_named_json_is_judged_as_json(saved, text, message):
    with pytest.raises(BadInput, match=message):
        given_policy(saved(text)).parse()


def nested_envelopes(depth):
    return json.dumps({"body": nested_envelopes(depth - 1)}) if depth else LINE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no event"),
        ('{"Messages": []}', "holds no event"),
        (f"{LINE}\n{{oops", "line 2 column 2"),
        (f'{LINE}\n{{"hello": 1}}', "event 2: it is not an event of"),
        (json.dumps(STATE | {"time": "yesterday"}), "not an ISO 8601 time"),
        (json.dumps(STATE | {"detail": {}}), "`detail.instance-id` is missing"),
        (json.dumps({"tagfollow": {"scope": "eu-west-1", "resources": ["i-*"]}}), "not a message of tagfollow's"),
        (json.dumps({"content": base64.b64encode(b"hello").decode()}), "is not JSON"),
        ('{"é": 1}'.encode("latin-1"), "save it as UTF-8"),
        ("[" * 101 + "]" * 101, "more than 100 levels"),
        ("[" * 1_000_000, "more than 100 levels"),
        (nested_envelopes(9), "more than 8 envelopes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_named_with_what_is_wrong(saved, content, message):
    with pytest.raises(BadInput) as error:
        read_events([saved(content)])
    assert "saved.json: " in str(error.value) and message in str(error.value)


def test_files_work_up_to_their_limit_and_are_refused_past_it(saved):
    for read, text, limit in ((named, LINE, event_files.MAX_BYTES), (given_policy, "", file.MAX_BYTES)):
        assert read(saved(text.ljust(limit)))
        with pytest.raises(BadInput, match="larger than the limit"):
            read(saved(text.ljust(limit + 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 100_000 + "a = 1", "more than 100 levels"),
        ("[" + '"a".' * 50_000 + "a]", "more than 100 levels"),
        ("x = {" + "a ." * 50_000 + "a = 1}", "more than 100 levels"),
        ("include = " + "[" * 100_000, "more than 100 levels"),
        ('{"include": ' + "[" * 100_000, "more than 100 levels"),
        ('{"tags": {"os": {"K": "\\ud800"}}}', "surrogate"),
        (json.dumps({"pin": {"resources": "vpc-1", "tags": {f"k{n}": "" for n in range(9000)}}}), "more than 50 tags"),
    ],
    ids=lambda value: value[:20],
)
def test_a_hostile_policy_is_refused(saved, text, message):
    with pytest.raises(BadInput, match=message):
        given_policy(saved(text, "policy")).parse()


def test_a_pattern_that_would_stall_a_regular_expression_is_answered():
    assert not Patterns(["*a" * 10_000 + "*b"]).match("a" * 20_000)
