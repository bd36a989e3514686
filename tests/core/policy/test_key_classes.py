"""Which class a key has."""

import pytest

from tagfollow.policy.key_classes import MASK, class_of, masked

KEYS = {
    "platform": [
        "RSVaultBackup",
        "kubernetes.io/service-name",
        "AWSApplicationMigrationServiceManaged",
        "CitrixProvisioningSchemeId",
        "XdConfig",
    ],
    "secret": [
        *("db_password", "DBPASSWORD", "DbAdminPassword", "adminpwd", "PassWord2", "clientsecret", "GitHubTokens"),
        *("API Key", "api-keys", "APIKey", "ssh.private_key", "ConnectionString", "aws_access_key_id"),
        "backup-password",
        "db_pass",
        "passcode",
        "admin_pw",
        "ConnStr",
        "StorageAccountKey",
        "priv_key",
    ],
    "backup": [
        *("Backup", "nobackup", "back-up", "cpm backup", "aws:dlm:lifecycle-policy-id", "DLMPolicy", "Retention"),
        *("Veeam policy ID", "Rubrik_LastBackup", "SnapshotExpiry", "BackupOwner"),
        *("dlmpolicy", "retain-days", "AutoSnap"),
    ],
    "expiry": [
        *("ExpiresOn", "expiration-date", "ttl", "TTLDays", "ttl2", "time_to_live", "autodelete", "DoNotDelete"),
        *("TerminateAfter", "cloud-nuke-excluded", "custodian_status", "MAID_STATUS", "janitor/expires"),
        *("AutoDestroy", "KeepUntil", "ttlhours", "auto-cleanup"),
    ],
    "access": ["access-project", "dataaccess", "ABAC", "Permissions", "DataClassification", "Confidentiality"],
    "owner": [
        *("Cost", "CostCenter", "COSTCENTRE", "cc", "Owners", "team", "Dept", "business unit", "BU", "ProjectName"),
        *("product", "App", "service", "env", "Environment", "Billing:Code"),
        *("teamid", "envname", "costallocation", "ChargeCode"),
    ],
    "other": [
        *("Name", "Throttle", "Seattle", "Accessibility", "Secretariat", "Tokenizer", "feedback-update"),
        *("RollbackUpdate", "Costume", "Steam", "Production", "Approver", "Envoy", "PatchGroup", "map-migrated"),
        *("", "*", "Größe", "EventBus", "Passenger", "Bypass"),
    ],
}


@pytest.mark.parametrize("expected", KEYS)
def test_a_key_has_the_first_class_that_one_of_its_words_shows(expected):
    assert {key: class_of(key) for key in KEYS[expected]} == dict.fromkeys(KEYS[expected], expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Resource does not meet policy: terminate@2027/01/05", "expiry"),
        ("Idle: stop@2027/01/05 1800 UTC", "expiry"),
        ("Idle: delete@2027-01-05", "expiry"),
        ("mail: ana@example.com", "owner"),
        ("release@2027-01-05", "owner"),
    ],
)
def test_a_value_in_the_form_of_custodians_mark_makes_any_key_an_expiry_key(value, expected):
    assert class_of("Owner", value) == expected


def test_only_a_secrets_value_is_masked():
    assert [masked("db_password", "x"), masked("db_password", None), masked("Backup", "x")] == [MASK, None, "x"]
