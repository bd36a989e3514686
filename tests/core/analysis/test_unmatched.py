"""Notes on settings that match nothing."""

import pytest


def notes(tagfollow, cloud, *options):
    return tagfollow("plan", cloud.name, "--format", "json", *options).json["notes"]


NEAREST = 'matches no VM\'s key; the nearest is "CostCenter".'
NOBODY = "[parents] matches no VM, so nothing follows."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('include = ["CostCentre", "env"]', [f'include: "CostCentre" {NEAREST}']),
        ('include = ["CostCentre*"]', [f'include: "CostCentre*" {NEAREST}']),
        ('include = ["zzz"]', ['include: "zzz" matches no VM\'s key.']),
        ('parents.tags.CostCentre = "*"', [NOBODY, f'parents.tags: "CostCentre" {NEAREST}']),
        (
            'parents.tags.Env = "prd"',
            [NOBODY, 'parents.tags: "prd" matches no VM\'s value of Env; the nearest is "prod".'],
        ),
        ('parents.tags = { Env = "dev", CostCenter = "1" }', [NOBODY]),
        ('rename.CostCentre = "Cost"', [f'rename: "CostCentre" {NEAREST}']),
        ('tags.os.Cost = "{tag:CostCentre}-{vm}"', [f'tags.os: "CostCentre" {NEAREST}']),
        ('exclude = ["CostCentre"]', ['exclude: "CostCentre" matches no key; the nearest is "CostCenter".']),
        ('protect = ["Bakup"]', ['protect: "Bakup" matches no key; the nearest is "Backup".']),
        ('exclude = ["Secret"]\nprotect = ["Backup", "Backups"]\nretire = ["CostCentre"]', []),
        ('include = ["cost*"]\nparents.tags.env = "PROD"', []),
    ],
)
def test_a_setting_that_matches_nothing_gets_a_note_with_the_nearest_name(aws, tagfollow, policy, text, expected):
    aws.vm({"CostCenter": "1", "Env": "prod"}, os={"Backup": "daily"})
    aws.vm({"Env": "dev"})
    policy(text)
    assert notes(tagfollow, aws) == expected


def test_resource_groups_are_held_against_azure_only(cloud, tagfollow, policy):
    cloud.vm({"Team": "a"})
    policy('parents.resource_groups = ["rg-shpo"]')
    on_azure = [NOBODY, 'parents.resource_groups: "rg-shpo" matches no VM\'s resource group; the nearest is "rg-shop".']
    assert notes(tagfollow, cloud) == (on_azure if cloud.name == "azure" else [])


def test_a_match_in_any_place_counts_and_a_fleet_without_vms_says_nothing(aws, tagfollow, policy):
    policy('include = ["Team", "Cost"]')
    assert notes(tagfollow, aws) == []
    aws.vm({"Team": "a"})
    aws.vm({"Cost": "1"}, region="us-east-1")
    assert notes(tagfollow, aws, "--region", aws.region, "--region", "us-east-1") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('include = "CostCenter"\nenforce = "CostCenter"\nrename.CostCenter = "Cost"', []),
        ('include = "cost-center"', [f'include: "cost-center" {NEAREST}']),
        (
            'tags.os.A = "{tag:CostCenter}"',
            ['tags.os: "CostCenter" matches no VM\'s key; the nearest is "cost-center".'],
        ),
        (
            'include = "Vendor"\nparents.exclude_tags.Vendor = "*"',
            ['include: "Vendor" matches no key of a VM that is not excluded.'],
        ),
        ('parents.exclude_tags = { Vendor = "*", cost-center = "*" }', [NOBODY]),
        ('parents.exclude_tags = { Future = "*", Vendor = "Snowflake" }', []),
        (
            'parents.exclude_tags.Vendr = "*"',
            ['parents.exclude_tags: "Vendr" matches no VM\'s key; the nearest is "Vendor".'],
        ),
        (
            'parents.exclude_tags.Vendor = "Databrick"',
            ['parents.exclude_tags: "Databrick" matches no VM\'s value of Vendor; the nearest is "Databricks".'],
        ),
        (
            'parents.exclude_resource_groups = ["rg-shpo", "databricks-*"]',
            ['parents.exclude_resource_groups: "rg-shpo" matches no VM\'s resource group; the nearest is "rg-shop".'],
        ),
    ],
)
def test_the_notes_heed_spellings_and_exclusions(azure, tagfollow, policy, text, expected):
    azure.vm({"cost-center": "1"})
    azure.vm({"Vendor": "Databricks"})
    policy(f'{text}\nkeys.CostCenter = "cost-center"')
    assert notes(tagfollow, azure) == expected
