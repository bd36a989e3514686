from tagfollow.policy.file import PolicyText
from tagfollow.policy.model import digest


def of(text):
    return digest(PolicyText(text, "test").parse())


def test_comments_layout_format_and_stated_defaults_change_no_digest():
    assert of('include = ["A"]\nremove = false') == of('# ours\r\nversion = 1\r\nremove=false\r\ninclude = "A"\r\n')
    assert of('include = ["A"]\nremove = false') == of('{"remove": false, "include": ["A"], "mode": "merge"}')


def test_each_setting_changes_the_digest():
    pin = '[[pin]]\nresources = "subnet-1"\ntags = { A = "%s" }'
    texts = ["", 'mode = "copy"', 'include = "A"', 'exclude = "A"', '[parents]\ntags = { A = "*" }', pin % 1, pin % 2]
    assert len(set(map(of, texts))) == len(texts)
