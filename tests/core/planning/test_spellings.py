"""`[keys]`, `[values]` and `[rename]`, on plain data."""

import pytest

from core.planning.planned import claims, findings, planned
from tagfollow.errors import BadInput
from tagfollow.ledger.records import Claim, Record
from tagfollow.policy.file import PolicyText
from tagfollow.policy.patterns import Patterns
from tagfollow_azure import RULES as AZURE

KEYS = '[keys]\nCost = ["cc", "cost_*"]'
VALUES = '[values.Env]\nprod = ["production", "pr*d"]\ntest = ["*test*"]'


@pytest.mark.parametrize(
    ("vm", "after", "found"),
    [
        ({"cc": "1"}, {"Cost": "1"}, []),
        ({"COST": "1"}, {"Cost": "1"}, []),
        ({"cc": "1", "Cost": "2"}, {"Cost": "2"}, []),
        ({"cc": "1", "cost_centre": "1"}, {"Cost": "1"}, []),
        ({"cc": "1", "cost_centre": "2"}, {}, [("ambiguous", "Cost")]),
    ],
)
def test_a_vms_tag_travels_under_the_right_spelling_which_include_matches(vm, after, found):
    result = planned(vm | {"Other": "x"}, {}, policy=f'include = "Cost"\n{KEYS}')
    assert (result.tags_after(), findings(result)) == (after, found)


@pytest.mark.parametrize(
    ("setting", "vm", "disk", "after", "origin", "found"),
    [
        ("", "1", {"cc": "1"}, {"Cost": "1"}, "adopted", []),
        ("", "1", {"cc": "7"}, {"Cost": "7"}, None, [("conflict", "Cost")]),
        ("", None, {"cc": "7"}, {"Cost": "7"}, None, []),
        ("", None, {"cc": "7", "cost": "7"}, {"Cost": "7"}, None, []),
        ("", "1", {"cc": "7", "cost": "8"}, {"cc": "7", "cost": "8"}, None, [("conflict", "Cost")]),
        ("", "1", {"Cost": "7", "cc": "8"}, {"Cost": "7", "cc": "8"}, None, [("conflict", "Cost")]),
        ('enforce = "Cost"', "1", {"cc": "7"}, {"Cost": "1"}, "taken", []),
        ('mode = "mirror"', None, {"cc": "7"}, {}, None, []),
        ('mode = "mirror"', "1", {"Cost": "1", "cc": "8"}, {"Cost": "1", "cc": "8"}, None, [("conflict", "Cost")]),
        ('retire = "cc"', None, {"cc": "7"}, {"Cost": "7"}, None, []),
        ('retire = "cc"', None, {"Cost": "7", "cc": "8"}, {"Cost": "7"}, None, []),
        ('protect = "cc"', "1", {"cc": "7"}, {"cc": "7", "Cost": "1"}, "added", []),
        ('protect = "Cost"', "1", {"cc": "7"}, {"cc": "7"}, None, []),
    ],
)
def test_a_childs_value_moves_and_is_ruled_on_as_if_it_had_stood_there(setting, vm, disk, after, origin, found):
    result = planned({"Cost": vm} if vm else {}, disk, policy=f"{setting}\n{KEYS}")
    claim = result.intent and result.intent.claims.get("Cost")
    assert (result.tags_after(), claim.origin if claim else None, findings(result)) == (after, origin, found)


def test_our_copy_under_a_wrong_spelling_stays_ours_and_is_brought_up_to_date():
    result = planned({"cc": "2"}, {"cc": "1"}, Record(claims=claims("added", cc="1")), KEYS)
    assert result.tags_after() == {"Cost": "2"} and result.intent.claims["Cost"] == Claim("added", (None, "2"))


def test_our_stale_copy_goes_from_beside_the_childs_own_value():
    result = planned({}, {"cc": "1", "Cost": "7"}, Record(claims=claims("added", cc="1")), KEYS)
    assert (result.tags_after(), findings(result)) == ({"Cost": "7"}, [])


def test_taking_over_settles_spellings_that_disagree():
    terms = {"take_over": Patterns(["Cost"])}
    assert planned({"Cost": "1"}, {"cc": "7", "cost": "8"}, policy=KEYS, terms=terms).tags_after() == {"Cost": "1"}


def test_on_a_full_disk_the_value_stays_where_it_is():
    result = planned({}, {"cc": "7"} | {f"k{n}": "" for n in range(49)}, policy=KEYS)
    assert (result.changes, [failure.code for failure in result.failures]) == ((), ["no-room"])


def test_on_azure_another_letter_case_is_the_same_key_and_stays():
    assert planned({"Cost": "1"}, {"COST": "1"}, policy=KEYS, rules=AZURE).changes == ()


def test_a_key_that_matches_two_entries_is_not_guessed():
    result = planned({"cost_team": "1"}, {"cost_team": "7"}, policy=f'{KEYS}\nTeam = "*team"')
    assert (result.changes, findings(result)) == ((), [("ambiguous", "cost_team")])


def test_an_accepted_key_does_not_move():
    accept = '[[accept]]\nresources = "vol-1"\nkeys = "Cost"\nreason = "audit"'
    result = planned({}, {"cc": "7"}, policy=f"{KEYS}\n{accept}", id="vol-1")
    assert (result.changes, findings(result)) == ((), [("accepted", "cc")])


def test_a_pinned_key_does_not_move():
    pin = '[[pin]]\nresources = "vol-1"\ntags = { cc = "7" }'
    assert planned({}, {"cc": "7"}, policy=f"{KEYS}\n{pin}", id="vol-1").changes == ()


@pytest.mark.parametrize(
    ("vm", "disk", "after", "found"),
    [
        ("Production", None, "prod", []),
        ("prod", "PROD", "prod", []),
        ("prod", "production", "prod", []),
        ("prod", "my-test", "my-test", [("conflict", "Env")]),
        ("staging", None, "staging", []),
        ("prtested", None, None, [("ambiguous", "Env")]),
    ],
)
def test_a_value_is_tidied_only_where_it_becomes_the_wanted_one(vm, disk, after, found):
    result = planned({"Env": vm}, {"Env": disk} if disk else {}, policy=VALUES)
    assert (result.tags_after().get("Env"), findings(result)) == (after, found)


def test_a_claimed_value_that_is_misspelt_again_is_a_strip():
    result = planned({"Env": "prod"}, {"Env": "production"}, Record(claims=claims("added", Env="prod")), VALUES)
    assert result.tags_after() == {"Env": "prod"} and result.intent.strips == {"Env": 1}


@pytest.mark.parametrize(
    ("vm", "after"),
    [({"a": "1", "b": "2"}, {}), ({"a": "1", "b": "1"}, {"C": "1"}), ({"a": "1", "C": "3"}, {"C": "3"})],
)
def test_two_keys_that_are_renamed_to_one_must_agree(vm, after):
    result = planned(vm, {}, policy='[rename]\na = "C"\nb = "C"')
    assert (result.tags_after(), findings(result)) == (after, [] if after else [("ambiguous", "C")])


def test_every_sources_keys_are_respelt():
    policy = """defaults."*".owner_name = "it"
        tags.data.cc = "{role}"
        keys = { Cost = "cc", Owner = "owner_*", Env = [] }"""
    assert planned({"tagfollow:data:env": "a"}, {}, policy=policy).tags_after() == {
        "Cost": "data",
        "Owner": "it",
        "Env": "a",
    }


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('[keys]\nCost = "cost*"\nCostCenter = []', "CostCenter belongs to both CostCenter and Cost"),
        ("[keys]\nCost = []\ncost = []", "belongs to both"),
        ('[values.Env]\nprod = "p"\npreview = "P"', "values.Env: p belongs to both prod and preview"),
        (f"{KEYS}\n[values.cc]\na = []", "wrong spelling of Cost"),
        (f'retire = "cost"\n{KEYS}', "which `retire` would remove"),
        ('require = "Cost*"', "no wildcard"),
        ('[defaults.prod]\nCost = "1"', "an account's 12 digits"),
        ('[defaults."*"]\nCost = 900', "must be text in quotes"),
        ('[inherit]\nresource_groups = "Cost"', "did you mean resource_group?"),
        ('follow = ["disk"]', "unknown value 'disk'"),
    ],
)
def test_a_policy_that_contradicts_itself_is_refused_with_the_cause(policy, cause):
    with pytest.raises(BadInput) as error:
        PolicyText(policy, "test").parse()
    assert cause in str(error.value)
