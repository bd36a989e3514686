"""The commands that the manual and the example workflow show for a saved plan work."""

import re
import shlex
from pathlib import Path

import pytest

from samples import ROOT


@pytest.mark.parametrize("source", ["docs/commands.md", "examples/github/tags.yml"])
def test_its_commands_save_a_plan_and_apply_it(aws, tagfollow, source):
    vm = aws.vm({"CostCenter": "1", "Team": "a"})
    Path("policy.toml").write_text('include = ["CostCenter"]')
    commands = re.findall(
        r"^(?: +- run: )?tagfollow ((?:plan|apply) [^>\n]+)", (ROOT / source).read_text(), re.MULTILINE
    )
    comment, _ = (tagfollow(*shlex.split(command)).out for command in commands)
    assert "CostCenter" in comment and aws.tags(vm.os) == {"CostCenter": "1"}
