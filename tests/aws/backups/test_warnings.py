import re
import tomllib

import pytest
from botocore.awsrequest import AWSResponse
from botocore.stub import Stubber
from tagfollow_aws.backups.warnings import Backups

from tagfollow.errors import Fault
from tagfollow.ledger.records import Claim, Reading, Record
from tagfollow.model import Child, Link, Parent
from tagfollow.planning import planner
from tagfollow.planning.charges import FOLLOWED
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan
from tagfollow.policy.model import Policy
from tagfollow.policy.patterns import Patterns
from tagfollow.report import Change
from tagfollow_aws.backups import api
from tagfollow_aws.rules import RULES
from tagfollow_sandbox.faults import Drop, Refuse

CALLER = "arn:aws-cn:sts::111122223333:assumed-role/audit/me"
VOLUMES = "arn:aws:ec2:*:*:volume/*"
DAILY = {"Backup": "daily"}


class Account:
    """Replies are queued in the order in which they are asked for."""

    def __init__(self, aws):
        self.clients = {name: aws.client(name) for name in ("backup", "dlm")}
        self.backup, self.dlm = map(Stubber, self.clients.values())
        self.caller = lambda: CALLER

    def plans(self, *ids, asked=None, **more):
        plans = [{"BackupPlanId": id, "BackupPlanName": id} for id in ids]
        self.backup.add_response("list_backup_plans", {"BackupPlansList": plans, **more}, asked or {})

    def entries(self, plan, *ids, asked=None, **more):
        reply = {"BackupSelectionsList": [{"SelectionId": id} for id in ids], **more}
        self.backup.add_response("list_backup_selections", reply, {"BackupPlanId": plan, **(asked or {})})

    def selection(self, plan, id, body):
        reply = {"BackupSelection": {"SelectionName": id, "IamRoleArn": "role", **body}}
        self.backup.add_response("get_backup_selection", reply, {"BackupPlanId": plan, "SelectionId": id})

    def policies(self, *details, **more):
        ids = [f"policy-{number}" for number in range(len(details))]
        self.dlm.add_response(
            "get_lifecycle_policies", {"Policies": [{"PolicyId": id} for id in ids]}, {"State": "ENABLED"}
        )
        for id, each in zip(ids, details, strict=True):
            reply = {"Policy": {"PolicyId": id, "PolicyDetails": each, **more}}
            self.dlm.add_response("get_lifecycle_policy", reply, {"PolicyId": id})

    def backups(self):
        self.backup.activate()
        self.dlm.activate()
        return Backups(lambda name, config: self.clients[name], self.caller)

    def selecting(self, **body):
        self.plans("gold")
        self.entries("gold", "disks")
        self.selection("gold", "disks", body)
        self.policies()
        return self.backups()

    def managing(self, **details):
        self.plans()
        self.policies(details)
        return self.backups()


@pytest.fixture
def account(aws, monkeypatch):
    monkeypatch.setattr(api, "_PAUSE", 0)
    return Account(aws)


def volume(tags, id="vol-1", role="data", vm=None):
    return Child(id, tags, (Link(Parent("i-1", "i-1", vm or {}), role, "sdf"),))


def change(before, after, **options):
    child = volume(before, **options)
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return Plan(child, changes=tuple(Change.of(child, k, before.get(k), after.get(k), "followed") for k in keys))


def effects(backups, before, after, **options):
    found = [(warning.effect, *warning.keys) for warning in backups.warnings(change(before, after, **options))]
    assert not backups.notes
    return found


def where(**tags):
    return [{"ConditionKey": f"aws:ResourceTag/{key}", "ConditionValue": value} for key, value in tags.items()]


def listed(tags):
    return [{"ConditionType": "STRINGEQUALS", "ConditionKey": k, "ConditionValue": v} for k, v in tags.items()]


def pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def test_no_client_is_made_until_a_volume_changes():
    backups = Backups(lambda *_, **__: pytest.fail("made a client"), lambda: pytest.fail("asked for the caller"))
    assert effects(backups, DAILY, DAILY) == effects(backups, {}, DAILY, id="eni-1") == []


@pytest.mark.parametrize("prefix", ["", "aws:ResourceTag/", "ec2:ResourceTag/"])
def test_a_listed_tag_is_known_under_each_spelling(account, prefix):
    backups = account.selecting(ListOfTags=listed({f"{prefix}Backup": "daily"}))
    assert effects(backups, {}, DAILY) == [("joins", "Backup")]
    assert effects(backups, DAILY, {}) == effects(backups, DAILY, {"Backup": "no"}) == [("leaves", "Backup")]
    assert effects(backups, {}, {"Backup": "Daily"}) == effects(backups, {}, {"backup": "daily"}) == []


def test_one_listed_tag_is_enough_and_only_the_keys_that_matter_are_named(account):
    backups = account.selecting(ListOfTags=listed({**DAILY, "Tier": "gold"}))
    assert effects(backups, {}, {**DAILY, "Tier": "tin", "Team": "a"}) == [("joins", "Backup")]
    assert effects(backups, {}, {**DAILY, "Tier": "gold"}) == [("joins", "Backup", "Tier")]
    assert effects(backups, DAILY, {"Tier": "gold"}) == []


def test_a_volume_that_is_selected_by_its_arn_needs_no_listed_tag(account):
    backups = account.selecting(
        Resources=["arn:aws-cn:ec2:eu-west-1:111122223333:volume/vol-1"], ListOfTags=listed(DAILY)
    )
    assert effects(backups, DAILY, {}) == []
    assert effects(backups, DAILY, {}, id="vol-12") == [("leaves", "Backup")]


@pytest.mark.parametrize(
    ("scope", "reached"),
    [
        ({}, True),
        ({"Resources": ["*"]}, True),
        ({"Resources": ["arn:aws-cn:ec2:*:*:volume/*"]}, True),
        ({"Resources": [VOLUMES]}, False),
        ({"Resources": ["arn:aws-cn:ec2:*:*:instance/*"]}, False),
        ({"Resources": ["*"], "NotResources": ["arn:aws-cn:ec2:*:*:volume/*"]}, False),
        ({"ListOfTags": listed(DAILY), "NotResources": ["arn:aws-cn:ec2:*:*:volume/vol-1"]}, False),
    ],
)
def test_conditions_count_only_for_the_selected_resources(account, scope, reached):
    backups = account.selecting(**scope, Conditions={"StringEquals": where(**DAILY)})
    assert effects(backups, {}, DAILY) == [("joins", "Backup")] * reached


def test_a_condition_overrules_a_listed_tag(account):
    backups = account.selecting(ListOfTags=listed(DAILY), Conditions={"StringNotEquals": where(Stage="test")})
    assert effects(backups, DAILY, {**DAILY, "Stage": "test"}) == [("leaves", "Stage")]


def test_every_condition_must_hold(account):
    backups = account.selecting(Resources=["*"], Conditions={"StringEquals": where(**DAILY, Stage="prod")})
    assert effects(backups, {}, DAILY) == []
    assert effects(backups, {"Stage": "prod"}, {"Stage": "prod", **DAILY}) == [("joins", "Backup")]


@pytest.mark.parametrize(
    ("operator", "pattern", "value", "effect"),
    [
        ("StringEquals", "p*", "prod", None),
        ("StringLike", "*ro*", "prod", "joins"),
        ("StringLike", "*", "", "joins"),
        ("StringLike", "P*", "prod", None),
        ("StringLike", "p?o*", "prod", None),
        ("StringLike", "[p]*", "[p]rod", "joins"),
        ("StringNotEquals", "test", "test", "leaves"),
        ("StringNotEquals", "test", "prod", None),
        ("StringNotLike", "t*", "test", "leaves"),
        ("StringNotLike", "t*", "prod", None),
    ],
)
def test_adding_a_key_has_the_effect_of_its_operator(account, operator, pattern, value, effect):
    backups = account.selecting(Resources=["*"], Conditions={operator: where(Stage=pattern)})
    assert effects(backups, {}, {"Stage": value}) == ([(effect, "Stage")] if effect else [])


def test_a_volume_policy_targets_any_of_its_tags(account):
    backups = account.managing(ResourceTypes=["VOLUME"], TargetTags=pairs({**DAILY, "Tier": "gold"}))
    assert effects(backups, {}, DAILY) == [("joins", "Backup")]
    assert effects(backups, {**DAILY, "Tier": "gold"}, DAILY) == []


def test_an_instance_policy_drops_only_data_volumes_of_its_instances(account):
    skip = {"Scratch": "yes"}
    backups = account.managing(
        ResourceTypes=["INSTANCE"], TargetTags=pairs(DAILY), Parameters={"ExcludeDataVolumeTags": pairs(skip)}
    )
    assert effects(backups, {}, skip, vm=DAILY) == [("leaves", "Scratch")]
    assert effects(backups, {}, skip, vm=DAILY, role="os") == effects(backups, {}, skip) == []
    assert effects(backups, {}, DAILY, vm=DAILY) == []


def test_adding_a_tag_that_a_default_policy_excludes_stops_backups(account):
    exclusions = {"ExcludeTags": pairs(DAILY), "ExcludeBootVolumes": True, "ExcludeVolumeTypes": ["sc1"]}
    backups = account.managing(PolicyLanguage="SIMPLIFIED", ResourceType="VOLUME", Exclusions=exclusions)
    assert effects(backups, {}, DAILY) == [("leaves", "Backup")]
    assert effects(backups, {}, DAILY, role="os") == []
    assert "unless its type is sc1" in backups.warnings(change({}, DAILY))[0].message


def test_a_multi_az_policy_is_not_taken_to_cover_every_volume(account):
    account.plans()
    details = {"PolicyLanguage": "SIMPLIFIED", "ResourceType": "VOLUME", "Exclusions": {"ExcludeTags": pairs(DAILY)}}
    account.policies(details, PolicyClass="MULTI_AVAILABILITY_ZONE_POLICY")
    (warning,) = account.backups().warnings(change({}, DAILY))
    assert "policy-0, if it is a Multi-AZ volume. Those backups stop." in warning.message


@pytest.mark.parametrize(
    ("resources", "assumed"), [([], True), (["*"], True), (["arn:*"], True), (["*:volume/*"], False)]
)
def test_a_selection_that_does_not_name_volumes_says_that_it_assumes_the_opt_in(account, resources, assumed):
    backups = account.selecting(Resources=resources, Conditions={"StringEquals": where(Backup="daily")})
    (warning,) = backups.warnings(change({}, DAILY))
    assert ("if the region has opted in" in warning.message) == assumed


def test_a_default_policy_for_images_reads_no_tag_of_a_volume(account):
    backups = account.managing(
        PolicyType="IMAGE_MANAGEMENT", ResourceType="INSTANCE", Exclusions={"ExcludeTags": pairs(DAILY)}
    )
    assert effects(backups, {}, DAILY, vm=DAILY) == []


def test_like_volumes_get_one_message_whatever_the_change(account):
    backups = account.selecting(ListOfTags=listed(DAILY))
    plans = [change(DAILY, {}), change(DAILY, {"Backup": "no"}, id="vol-2", role="os")]
    assert {warning.message for plan in plans for warning in backups.warnings(plan)} == {
        "Changing Backup takes the volume out of AWS Backup selection disks of plan gold, "
        "if the region has opted in to backing up EBS. Those backups stop. "
        'To leave that key alone on every disk, add `protect = ["Backup"]` to the policy.'
    }


ODD = 'a "b" \\ é😀\x7f'


@pytest.mark.parametrize(
    ("key", "vm", "has", "settings"),
    [
        ("Backup", DAILY, {}, {}),
        ("Backup", {"Backup": "no"}, DAILY, {}),
        ("Backup", {}, DAILY, {}),
        ("Backup", {}, DAILY, {"retire": Patterns(["Backup"])}),
        ("Backup", {"bk": "daily"}, {}, {"rename": {"bk": "Backup"}}),
        ("Backup", {"Plan": "daily"}, {}, {"tags": {"data": {"Backup": "{tag:Plan}"}}}),
        ("Backup", {"tagfollow:data:Backup": "daily"}, {}, {}),
        (ODD, {ODD: "daily"}, {}, {}),
    ],
    ids=["add", "update", "remove", "retire", "rename", "template", "control tag", "odd key"],
)
def test_the_setting_in_the_message_withholds_the_change(account, key, vm, has, settings):
    def planned(**more):
        record = Record("", claims={name: Claim("added", (value,)) for name, value in has.items()})
        terms = PlanOptions(Policy(**settings, **more), RULES)
        return planner.plan(FOLLOWED, terms, volume(has, vm=vm), record, Reading(settled=True, calm=True))

    (warning,) = account.selecting(ListOfTags=listed({key: "daily"})).warnings(planned())
    advice = tomllib.loads(re.search("`(.*)`", warning.message)[1])
    assert planned(**{name: Patterns(keys) for name, keys in advice.items()}).tags_after().get(key) == has.get(key)


def test_every_page_is_read_despite_throttling_and_deletions(account):
    body = {"ListOfTags": listed(DAILY)}
    account.backup.add_client_error("list_backup_plans", "ThrottlingException", http_status_code=429)
    account.plans("gone", NextToken="2")
    account.plans("gold", asked={"NextToken": "2"})
    account.backup.add_client_error("list_backup_selections", "ResourceNotFoundException")
    account.entries("gold", "a", "gone", NextToken="3")
    account.entries("gold", "b", asked={"NextToken": "3"})
    account.selection("gold", "a", body)
    account.backup.add_client_error("get_backup_selection", "ResourceNotFoundException")
    account.selection("gold", "b", body)
    account.policies()
    assert effects(account.backups(), {}, DAILY) == [("joins", "Backup")] * 2


def test_a_denial_keeps_the_rules_read_so_far_and_those_of_the_other_service(account):
    account.plans("gold")
    account.entries("gold", "a", "b")
    account.selection("gold", "a", {"ListOfTags": listed(DAILY)})
    account.backup.add_client_error("get_backup_selection", "AccessDeniedException", http_status_code=403)
    account.policies({"ResourceTypes": ["VOLUME"], "TargetTags": pairs(DAILY)})
    backups = account.backups()
    assert [warning.rule for warning in backups.warnings(change({}, DAILY))] == [
        "AWS Backup selection a of plan gold",
        "Data Lifecycle Manager policy policy-0",
    ]
    assert len(backups.notes) == 1


def test_an_unknown_caller_is_a_note(account):
    def denied():
        raise Fault("AccessDenied", "GetCallerIdentity failed")

    account.caller = denied
    backups = account.selecting(ListOfTags=listed(DAILY))
    assert backups.warnings(change({}, DAILY)) == []
    assert ["GetCallerIdentity failed" in note for note in backups.notes] == [True]


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"[1]", b'{"BackupPlansList": 1, "Policies": [1]}', b"\xff"])
def test_a_garbled_reply_is_a_note_and_not_an_account_without_rules(aws, body):
    class Raw:
        def stream(self):
            return [body]

    session = aws.session()
    session.events.register("before-send", lambda request, **_: AWSResponse(request.url, 200, {}, Raw()))
    backups = Backups(session.client, lambda: CALLER)
    assert backups.warnings(change({}, DAILY)) == []
    assert ["bad-reply" in note for note in backups.notes] == [True, True]


@pytest.mark.parametrize(
    ("service", "permission"), [("backup", "backup:GetBackupSelection"), ("dlm", "dlm:GetLifecyclePolicy")]
)
@pytest.mark.parametrize(
    ("fault", "why", "tries"),
    [
        (Refuse(403, "AccessDeniedException"), "AccessDeniedException", 1),
        (Refuse(500, "InternalServerException"), "InternalServerException", 1),
        (Refuse(429, "ThrottlingException"), "ThrottlingException", 2),
        (Drop(), "unanswered", 1),
    ],
)
def test_an_unreadable_service_costs_one_note_and_two_tries_at_most(aws, service, permission, fault, why, tries):
    aws.fail(lambda call: call.service == service, fault, times=None)
    backups = Backups(aws.session().client, lambda: CALLER)
    assert backups.warnings(change({}, DAILY)) == backups.warnings(change(DAILY, {})) == []
    (note,) = backups.notes
    assert "not checked" in note and why in note and permission in note
    assert [call.write for call in aws.calls] == [False] * (tries + 1)
