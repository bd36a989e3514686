"""`explain` of what both follows a VM and has a pin."""

import pytest


def pin(disk, tags):
    return f'[[pin]]\nresources = ["{disk}"]\ntags = {{ {tags} }}'


def explained(tagfollow, id, disk):
    resources = tagfollow("explain", id, "--format", "json").json["resources"]
    (found,) = (resource for resource in resources if resource["resource"] == disk.lower())
    return found


@pytest.mark.parametrize("asked", ["disk", "vm"])
def test_a_pin_is_shown_beside_the_tags_that_follow(cloud, tagfollow, policy, asked):
    vm = cloud.vm({"Team": "a", "Use": "web"}, data=[{}])
    policy(pin(disk := vm.data[0], 'Use = "logs"'))
    found = explained(tagfollow, disk if asked == "disk" else vm.id, disk)
    assert [(tag["key"], tag["wanted"], "a pin" in tag["why"]) for tag in found["tags"]] == [
        ("Team", "a", False),
        ("Use", "logs", True),
    ]
    assert [(change["key"], change["after"]) for change in found["plan"]["changes"]] == [("Use", "logs"), ("Team", "a")]
    assert found["role"] == "data"


def test_a_pin_that_is_fought_over_or_dropped_shows_its_finding_and_next_change(cloud, tagfollow, policy, monkeypatch):
    monkeypatch.setenv("TAGFOLLOW_SETTLE_SECONDS", "0")
    (disk,) = cloud.vm({}, data=[{}]).data
    policy("restores = 0\n" + pin(disk, 'Use = "logs", Keep = "yes"'))
    tagfollow("apply", cloud.name, "--yes")
    cloud.untag(disk, "Use")
    assert "! contested with logs" in tagfollow("explain", disk).out
    policy("version = 1")
    assert "next: - Keep = yes" in tagfollow("explain", disk).out


def test_a_pin_shows_on_a_disk_whose_role_is_not_followed(cloud, tagfollow, policy):
    (disk,) = cloud.vm({}, data=[{}]).data
    policy('follow = ["os"]\n' + pin(disk, 'Use = "logs"'))
    assert "next: + Use = logs" in tagfollow("explain", disk).out


def test_a_pinned_platform_key_is_not_called_untouchable(aws, tagfollow, policy):
    (disk,) = aws.vm({}, data=[{"KubernetesCluster": "old"}]).data
    policy(pin(disk, 'KubernetesCluster = "shop"'))
    assert [tag["owner"] for tag in explained(tagfollow, disk, disk)["tags"]] == ["resource"]
