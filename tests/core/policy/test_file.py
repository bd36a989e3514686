import pytest

from tagfollow.errors import BadInput
from tagfollow.policy.file import PolicyText, given_policy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('exlude = ["a"]', "unknown setting 'exlude'; did you mean exclude?"),
        ("zzz = 1", "use one of: version, mode"),
        ('mode = "miror"', "mode: unknown value 'miror'; use one of: merge, copy, mirror"),
        ('follow = ["os", "date"]', "follow[1]: unknown value 'date'; did you mean data?"),
        ('[tags.root]\nA = "b"', "tags: unknown value 'root'; use one of: os, data"),
        ("[parents]\nresource_group = []", "parents: unknown setting 'resource_group'; did you mean resource_groups?"),
        ("[parents]\ndry_run = true", "move it above the first [table]"),
        ("version = 2", "version: unknown value '2'"),
        ("restores = -1", "restores: Expected `int` >= 0"),
        ('remove = "no"', "remove: Expected `bool`"),
        ("include = [1]", "include: each pattern must be text in quotes, not 1"),
        ("[tags.os]\nCost = 100", "Cost must be text in quotes, not 100"),
        ('[tags.os]\nk8s.io = "x"', "a key that holds a dot needs quotes"),
        ('[tags.os]\nA = "{nope}"', "{nope} is not a placeholder"),
        ('[tags.os]\nA = "{vm"', "{ is not a placeholder"),
        ('[rename]\na = "x"\nA = "y"', "a is set twice"),
        ('{"mode": "copy", "mode": "merge"}', "mode is set twice"),
        ('[[pin]]\nresource = ["vpc-1"]', "pin[0]: unknown setting 'resource'; did you mean resources?"),
        ('[[pin]]\nresources = ["my-subnet"]\ntags = {}', "'my-subnet' is not an EC2 id"),
        ('[[pin]]\nresources = ["vpc-1"]', "missing required field `tags`"),
        ('protect = "K*"\n[[pin]]\nresources = "vpc-1"\ntags.Key = ""', "Key is reserved, protected or retired"),
        ('pin = [{resources = "vpc-1", tags.K = "1"}, {resources = "vpc-1", tags.K = "2"}]', "K has two values"),
        ("[[pin]]\ntags.K = ''", "pin[0]: a pin needs either `resources` or `match`"),
        ("pin = {resources = 'vpc-1', match = {type = 'vpc', tags.A = '1'}, tags = {}}", "and not both"),
        ("pin = {match.tags.A = '1', tags = {}}", "pin[0].match: Object missing required field `type`"),
        ("pin = {match = {type = 'vpc', tags = {}}, tags = {}}", "a filter needs at least one tag"),
        ("pin = {match = {type = 'vpc', tags.A = []}, tags = {}}", "'A' would match nothing"),
        ("pin = {match = {type = 'vpc', tag.A = '1'}, tags = {}}", "unknown setting 'tag'; did you mean tags?"),
        ("pin = {match = {type = 'subnets', tags.A = '1'}, tags = {}}", "nor one of: elastic-ip"),
        ("""pin = {match = {type = "A.B/c' or x", tags.A = '1'}, tags = {}}""", "is neither an ARM type"),
        ("pin.match = {type = 'Microsoft.Network/virtualNetworks/subnets', tags.A = '1'}", "subnets have no tags"),
        ("pin = {match = {type = 'vpc', tags.Tier = 'a'}, tags.tier = 'b'}", "no pin may set that key"),
        (
            "pin = [{match = {type = 'vpc', tags.A = '1'}, tags.B = '1'}, {resources = 'vpc-1', tags.A = '2'}]",
            "a filter on vpc matches by A",
        ),
        ('retire = "cost"\nrename.cost = "Cost"', "cost becomes Cost, which `retire` would remove"),
        ("mode = merge", "is not valid TOML: Invalid value (at line 1, column 8)"),
        ('{"mode": }', "is not valid JSON"),
    ],
)
def test_a_bad_policy_names_its_file_the_setting_and_the_cause(text, message):
    with pytest.raises(BadInput) as error:
        PolicyText(text, "my.toml").parse()
    assert str(error.value).startswith("my.toml: ") and message in str(error.value)


def test_json_and_toml_say_the_same():
    for text in ('{"mode": "copy", "exclude": ["a*"]}', 'mode = "copy"\nexclude = ["a*"]'):
        policy = PolicyText(text, "").parse()
        assert (policy.mode, policy.includes("Ab"), policy.includes("b")) == ("copy", False, True)


def test_a_file_wins_over_the_environment_and_two_variables_are_refused(monkeypatch, tmp_path):
    (path := tmp_path / "p.toml").write_text('mode = "copy"')
    monkeypatch.setenv("TAGFOLLOW_POLICY_TEXT", 'mode = "mirror"')
    assert given_policy().parse().mode == "mirror" and given_policy(str(path)).parse().mode == "copy"
    monkeypatch.setenv("TAGFOLLOW_POLICY", str(path))
    with pytest.raises(BadInput, match="both set"):
        given_policy()
