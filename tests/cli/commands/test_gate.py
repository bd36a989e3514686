"""`plan --check` and `--fail-on`."""

import pytest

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


def test_fail_on_backup_exits_3_on_a_warning_only(aws, tagfollow, policy):
    policy('include = ["Backup"]')
    aws.vm({"Backup": "daily"})
    tagfollow("plan", "aws", "--fail-on", "backup")
    aws.backups.select("gold", {"Backup": "daily"})
    tagfollow("plan", "aws")
    assert "That starts backups" in tagfollow("plan", "aws", "--fail-on", "backup", exit=3).out


def test_fail_on_held_exits_3_only_while_a_key_is_held(cloud, tagfollow, policy):
    cloud.vm({"Backup": "daily"}, os={})
    tagfollow("plan", cloud.name, *cloud.scope)
    tagfollow("plan", cloud.name, *cloud.scope, "--fail-on", "held", exit=3)
    policy('include = ["*", "Backup"]')
    tagfollow("plan", cloud.name, *cloud.scope, "--fail-on", "held")


def test_no_pattern_is_offered_for_a_held_key_that_contains_a_star(aws, tagfollow):
    aws.vm({"*": "daily"})
    aws.backups.select("gold", {"*": "daily"})
    out = tagfollow("plan", "aws").out
    assert "by hand" in out and "include =" not in out


@pytest.mark.parametrize("gate", ["backup", "held"])
def test_a_gate_does_not_pass_where_the_rules_could_not_be_read(aws, tagfollow, gate):
    aws.vm({"Team": "a"})
    aws.fail(lambda call: call.service == "backup", Refuse(403, "AccessDeniedException"), None)
    tagfollow("plan", "aws")
    report = tagfollow("plan", "aws", "--fail-on", gate, "--format", "json", exit=1).json
    assert [(row["resource"], row["code"]) for row in report["failures"]] == [(aws.region, "backups-unchecked")]
