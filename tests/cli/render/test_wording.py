"""A move and a required key, in each format."""

import pytest

MOVE = ["Cost = 7 (moved from another spelling)", "c-ost = 7 (moved to the right spelling)"]


@pytest.fixture
def disk(aws, policy):
    policy('require = "Owner"\nkeys.Cost = "c-ost"')
    return aws.vm({}, os={"c-ost": "7"}).os


@pytest.mark.parametrize("options", [["table"], ["table", "--verbose"], ["markdown"], ["html"]], ids=" ".join)
def test_a_move_is_not_shown_as_a_loss_and_a_required_key_is_missing(disk, tagfollow, options):
    text = tagfollow("plan", "aws", "--format", *options).out
    assert [part for part in (*MOVE, "Owner is missing", "The policy requires this key") if part not in text] == []


@pytest.mark.parametrize("format", ["csv", "json"])
def test_the_formats_for_programs_have_their_names(disk, tagfollow, format):
    text = tagfollow("plan", "aws", "--format", format).out
    assert (text.count("moved"), text.count("required")) == (2, 1)


def test_explain_shows_both(disk, tagfollow):
    text = tagfollow("explain", disk).out
    assert [part for part in (*MOVE, "Owner = (none)", "! required: The policy") if part not in text] == []


def test_fail_on_required_fails_until_a_source_gives_the_key(disk, tagfollow, policy):
    tagfollow("plan", "aws")
    tagfollow("plan", "aws", "--fail-on", "required", exit=3)
    policy('require = "Owner"\ndefaults."*".Owner = "it"')
    tagfollow("plan", "aws", "--fail-on", "required")
