"""What `plan` says of the values that `retire` would drop."""


def test_a_plan_counts_the_own_values_that_retire_would_drop_and_not_our_copies(aws, tagfollow, policy, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    aws.vm({"Old": "1"}, data=[{"Old": "1"}, {"Old": "own", "Older": "x"}])
    tagfollow("apply", "aws", "--yes")
    assert tagfollow("plan", "aws", "--format", "json").json["notes"] == []
    for remove in ("true", "false"):
        policy(f'retire = "Old*"\nremove = {remove}')
        report = tagfollow("plan", "aws", "--format", "json").json
        (note,) = report["notes"]
        assert len(report["changes"]) == 4
        assert "drop 3 values that tagfollow did not write (2 of Old, 1 of Older)" in note and "[keys]" in note
