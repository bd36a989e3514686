from types import SimpleNamespace

import pytest
from botocore.awsrequest import AWSResponse
from botocore.stub import Stubber

from tagfollow.errors import CloudError
from tagfollow.model import Child, Link, Parent
from tagfollow.planning.backups import backup_warnings
from tagfollow.planning.plan import Plan
from tagfollow.report import Change
from tagfollow_aws.backups import api
from tagfollow_sandbox.faults import Drop, Refuse

CALLER = "arn:aws-cn:sts::111122223333:assumed-role/audit/me"
VOLUMES = "arn:aws:ec2:*:*:volume/*"
DAILY = {"Backup": "daily"}


class Account:
    """Replies are queued in the order in which they are asked for."""

    def __init__(self, aws):
        self.clients = {name: aws.client(name) for name in ("backup", "dlm", "rbin")}
        self.backup, self.dlm, self.rbin = map(Stubber, self.clients.values())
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
        return api.read_rules(lambda name, config: self.clients[name], self.caller)

    def retaining(self, type, **rule):
        self.plans()
        self.policies()
        for each in ("EBS_VOLUME", "EBS_SNAPSHOT", "EC2_IMAGE"):
            found = [{"Identifier": "abcdefghijk"}] * (each == type)
            self.rbin.add_response("list_rules", {"Rules": found}, {"ResourceType": each})
            for entry in found:
                self.rbin.add_response("get_rule", {**entry, "ResourceType": type, **rule}, entry)
        self.rbin.activate()
        return self.backups()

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
    monkeypatch.setattr(api, "_RETRY_SECONDS", 0)
    return Account(aws)


def volume(tags, id="vol-1", role="data", vm=None):
    return Child(id, tags, (Link(Parent("i-1", "i-1", vm or {}), role, "sdf"),))


def change(before, after, **options):
    child = volume(before, **options)
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return Plan(child, changes=tuple(Change.of(child, k, before.get(k), after.get(k), "followed") for k in keys))


def warnings(backups, plan):
    return backup_warnings(plan.child, plan.changes, backups)


def effects(backups, before, after, **options):
    found = [(warning.effect, *warning.keys) for warning in warnings(backups, change(before, after, **options))]
    assert not backups.unread
    return found


def where(**tags):
    return [{"ConditionKey": f"aws:ResourceTag/{key}", "ConditionValue": value} for key, value in tags.items()]


def listed(tags):
    return [{"ConditionType": "STRINGEQUALS", "ConditionKey": k, "ConditionValue": v} for k, v in tags.items()]


def pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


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
    assert "unless its type is sc1" in warnings(backups, change({}, DAILY))[0].message


def test_a_multi_az_policy_is_not_taken_to_cover_every_volume(account):
    account.plans()
    details = {"PolicyLanguage": "SIMPLIFIED", "ResourceType": "VOLUME", "Exclusions": {"ExcludeTags": pairs(DAILY)}}
    account.policies(details, PolicyClass="MULTI_AVAILABILITY_ZONE_POLICY")
    (warning,) = warnings(account.backups(), change({}, DAILY))
    assert "policy-0, if it is a Multi-AZ volume. Those backups stop." in warning.message


@pytest.mark.parametrize(
    ("resources", "assumed"), [([], True), (["*"], True), (["arn:*"], True), (["*:volume/*"], False)]
)
def test_a_selection_that_does_not_name_volumes_says_that_it_assumes_the_opt_in(account, resources, assumed):
    backups = account.selecting(Resources=resources, Conditions={"StringEquals": where(Backup="daily")})
    (warning,) = warnings(backups, change({}, DAILY))
    assert ("if the region has opted in" in warning.message) == assumed


def test_a_default_policy_for_images_reads_no_tag_of_a_volume(account):
    backups = account.managing(
        PolicyType="IMAGE_MANAGEMENT", ResourceType="INSTANCE", Exclusions={"ExcludeTags": pairs(DAILY)}
    )
    assert effects(backups, {}, DAILY, vm=DAILY) == []


def test_like_volumes_get_one_message_whatever_the_change(account):
    backups = account.selecting(ListOfTags=listed(DAILY))
    plans = [change(DAILY, {}), change(DAILY, {"Backup": "no"}, id="vol-2", role="os")]
    assert {warning.message for plan in plans for warning in warnings(backups, plan)} == {
        "Changing Backup takes the volume out of AWS Backup selection disks of plan gold, "
        "if the region has opted in to backing up EBS. Those backups stop."
    }


def test_a_tag_level_recycle_bin_rule_covers_its_own_type_by_any_tag(account):
    tags = [{"ResourceTagKey": "Stage", "ResourceTagValue": "prod"}, {"ResourceTagKey": "Keep"}]
    backups = account.retaining("EBS_SNAPSHOT", ResourceTags=tags)
    assert effects(backups, {}, {"Stage": "prod"}, id="snap-1") == [("joins", "Stage")]
    assert effects(backups, {"Keep": "anything"}, {}, id="snap-1") == [("leaves", "Keep")]
    assert effects(backups, {}, {"Stage": "test"}, id="snap-1") == effects(backups, {}, {"Stage": "prod"}) == []


@pytest.mark.parametrize(("type", "id"), [("EBS_VOLUME", "vol-1"), ("EC2_IMAGE", "ami-1")])
def test_an_excluded_tag_takes_a_resource_out_of_a_region_level_recycle_bin_rule(account, type, id):
    backups = account.retaining(type, ExcludeResourceTags=[{"ResourceTagKey": "Stage", "ResourceTagValue": "test"}])
    assert effects(backups, {}, {"Stage": "test"}, id=id) == [("leaves", "Stage")]


def test_a_volume_rule_reaches_no_other_resource(account):
    backups = account.selecting(ListOfTags=listed(DAILY))
    assert effects(backups, {}, DAILY, id="snap-1") == effects(backups, {}, DAILY, id="eni-1") == []


def test_a_type_that_recycle_bin_does_not_know_in_this_region_has_no_rules(aws):
    aws.backups.retain("EC2_IMAGE", {"Stage": "prod"})
    aws.fail(lambda call: call.action == "ListRules", Refuse(400, "ValidationException"))
    assert effects(api.read_rules(aws.session().client, lambda: CALLER), {}, {"Stage": "prod"}, id="ami-1")


@pytest.mark.parametrize(("is_denied", "seconds"), [(False, 3600), (True, 300)])
def test_the_rules_are_read_again_after_an_hour_or_sooner_if_some_were_unread(aws, monkeypatch, is_denied, seconds):
    if is_denied:
        aws.fail(lambda call: call.service == "dlm", Refuse(403, "AccessDeniedException"), times=None)
    cache = api.RuleCache(aws.session().client, lambda: CALLER)

    def count_at(moment):
        monkeypatch.setattr(api, "time", SimpleNamespace(time=lambda: moment))
        return len(cache.current().rules)

    assert count_at(1) == 0
    aws.backups.select("gold", DAILY)
    assert (count_at(seconds), count_at(seconds + 1)) == (0, 1)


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
    assert [warning.rule for warning in warnings(backups, change({}, DAILY))] == [
        "AWS Backup selection a of plan gold",
        "Data Lifecycle Manager policy policy-0",
    ]
    assert len(backups.unread) == 1


def test_an_unknown_caller_is_a_note(account):
    def denied():
        raise CloudError("AccessDenied", "GetCallerIdentity failed")

    account.caller = denied
    backups = account.selecting(ListOfTags=listed(DAILY))
    assert warnings(backups, change({}, DAILY)) == []
    assert ["GetCallerIdentity failed" in note for note in backups.unread] == [True]


@pytest.mark.parametrize(
    "body", [b"<html>Sign in</html>", b"[1]", b'{"BackupPlansList": 1, "Policies": [1], "Rules": 1}', b"\xff"]
)
def test_a_garbled_reply_is_a_note_and_not_an_account_without_rules(aws, body):
    class Raw:
        def stream(self):
            return [body]

    session = aws.session()
    session.events.register("before-send", lambda request, **_: AWSResponse(request.url, 200, {}, Raw()))
    backups = api.read_rules(session.client, lambda: CALLER)
    assert warnings(backups, change({}, DAILY)) == []
    assert ["bad-reply" in note for note in backups.unread] == [True] * 3


@pytest.mark.parametrize(
    ("service", "permission"),
    [("backup", "backup:GetBackupSelection"), ("dlm", "dlm:GetLifecyclePolicy"), ("rbin", "rbin:GetRule")],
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
    backups = api.read_rules(aws.session().client, lambda: CALLER)
    assert warnings(backups, change({}, DAILY)) == warnings(backups, change(DAILY, {})) == []
    (note,) = backups.unread
    assert "could not be read" in note and why in note and permission in note
    assert [call.write for call in aws.calls if call.service == service] == [False] * tries
