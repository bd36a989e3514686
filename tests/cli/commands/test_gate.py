"""`plan --check` and `--fail-on`."""

import pytest
from tagfollow_aws.backups.warnings import Backups

from tagfollow_sandbox import Refuse


@pytest.mark.parametrize(
    ("text", "check"),
    [('include = ["CostCentre"]', 3), ('parents.tags.CostCentre = "*"', 3), ('include = ["CostCenter", "Team"]', 0)],
)
def test_check_fails_on_a_policy_that_selects_nothing_and_fail_on_on_any_idle_setting(
    aws, tagfollow, policy, text, check
):
    aws.vm({"CostCenter": "1"}, os={"CostCenter": "1"})
    policy(text)
    tagfollow("plan", "aws")
    tagfollow("plan", "aws", "--check", exit=check)
    tagfollow("plan", "aws", "--fail-on", "unmatched", exit=3)


@pytest.fixture
def backed_up_by(monkeypatch):
    """The sandbox serves no backup rules, so one is put in place of those that are read."""

    class Rule:
        name, proviso = "the plan gold", ""

        def __init__(self, key):
            self.key, self.conditions = key, [self]

        def covers(self, volume, tags):
            return self.key in tags

        def turning_keys(self, *_):
            return (self.key,)

    return lambda key: monkeypatch.setattr(Backups, "_read", lambda _: [Rule(key)])


def test_fail_on_backup_exits_3_on_a_warning_only(aws, tagfollow, backed_up_by):
    aws.vm({"Backup": "daily"})
    tagfollow("plan", "aws", "--fail-on", "backup")
    backed_up_by("Backup")
    tagfollow("plan", "aws")
    assert 'protect = ["Backup"]' in tagfollow("plan", "aws", "--fail-on", "backup", exit=3).out


def test_a_backup_warning_offers_no_pattern_for_a_key_that_holds_a_star(aws, tagfollow, backed_up_by):
    aws.vm({"*": "daily"})
    backed_up_by("*")
    out = tagfollow("plan", "aws").out
    assert "by hand" in out and "protect =" not in out


def test_fail_on_backup_does_not_pass_where_the_rules_could_not_be_read(aws, tagfollow):
    aws.vm({"Backup": "daily"})
    aws.fail(lambda call: call.service == "backup", Refuse(403, "AccessDeniedException"), None)
    tagfollow("plan", "aws")
    report = tagfollow("plan", "aws", "--fail-on", "backup", "--format", "json", exit=1).json
    assert [(row["resource"], row["code"]) for row in report["failures"]] == [(aws.region, "backups-unchecked")]
