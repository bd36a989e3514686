import tomllib

from hypothesis import example, given
from hypothesis import strategies as st

from tagfollow.text import hcl_string, toml_string


@given(st.text())
@example('a "b" \\ é😀\x7f\n')
def test_toml_reads_back_any_text(text):
    assert tomllib.loads(f"key = {toml_string(text)}") == {"key": text}


def test_hcl_text_neither_ends_its_string_nor_interpolates():
    assert hcl_string('"\\${a}%{b}é\n\U000e0001') == r'"\"\\$${a}%%{b}é\u000a\U000e0001"'
