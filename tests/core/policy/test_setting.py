import base64

import pytest

from tagfollow.errors import BadInput
from tagfollow.policy.file import given_policy

TEXT = '# Läden only\nprotect = ["Backup"]  # keep\n\n[parents]\ntags = { Team = "shop #1" }\n'


def encoded(text):
    return f"base64({base64.b64encode(text.encode()).decode()})"


SENT = encoded(TEXT)


@pytest.mark.parametrize("sent", [SENT, f" {SENT}\r\n", f"{SENT[:40]}\n{SENT[40:]}"])
def test_an_encoded_policy_arrives_whole_whatever_happens_to_its_line_breaks(policy, sent):
    policy(sent)
    assert given_policy().text == TEXT


def test_an_encoded_policy_that_is_cut_anywhere_is_refused(policy):
    for length in range(1, len(SENT)):
        policy(SENT[:length])
        with pytest.raises(BadInput):
            given_policy().parse()


@pytest.mark.parametrize("send", [str, encoded, "{}\n".format])
@pytest.mark.parametrize("joint", ["", " ", "\\n", "\r"])
@pytest.mark.parametrize("text", [TEXT, TEXT.partition("\n")[2], "\ufeff" + TEXT, 'dry_run = true\nmode = "copy"\n'])
def test_a_policy_that_has_lost_its_line_breaks_is_refused(policy, text, joint, send):
    policy(send(text.replace("\n", joint)))
    with pytest.raises(BadInput, match="lost its line breaks" if "#" in text else "not valid TOML"):
        given_policy().parse()


def test_a_plain_policy_that_is_cut_after_its_opening_comment_is_refused(policy):
    policy(TEXT.partition("\n")[0])
    with pytest.raises(BadInput, match="lost its line breaks"):
        given_policy()


@pytest.mark.parametrize("text", [TEXT, 'mode = "copy"', '{"exclude": ["#1"]}'])
def test_a_plain_policy_that_is_whole_is_read_as_it_stands(policy, text):
    policy(text)
    assert given_policy().text == text


def test_an_encoded_file_may_be_one_line_with_a_comment(policy):
    policy(encoded('mode = "copy"  # for now\n'))
    assert given_policy().parse().mode == "copy"
