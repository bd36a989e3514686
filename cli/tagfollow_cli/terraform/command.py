"""The `check-terraform` command. It imports the checker only when it runs, to keep `--help` fast."""

import sys
from typing import BinaryIO

import click

from tagfollow.policy.file import given_policy
from tagfollow.policy.model import Policy
from tagfollow.policy.patterns import Patterns
from tagfollow_cli.commands import options
from tagfollow_cli.render.output import Output


@click.command("check-terraform")
@click.argument("file", type=click.File("rb"))
@click.option("--policy", metavar="FILE", help="TOML or JSON; by default TAGFOLLOW_POLICY, or the default policy.")
@click.option("--certain", is_flag=True, help="Leave out findings that an ignore_changes may already have fixed.")
@click.option(
    "--all-resources", is_flag=True, help="Also find other tools' keys that the plan removes from any resource."
)
@click.option(
    "--outside-key",
    "outside_keys",
    metavar="PATTERN",
    multiple=True,
    help="A key that belongs to another tool although it is in the state. Implies --all-resources; can be repeated.",
)
@options.formats()
def check_terraform(
    file: BinaryIO, policy: str | None, certain: bool, all_resources: bool, outside_keys: tuple[str, ...], format: str
) -> None:
    """Find where Terraform would remove tagfollow's tags, and print the line that fixes it.

    FILE is the output of `terraform show -json` for a plan or a state, or for several; - is stdin. A plan tells more.
    The command works offline, so it does not read a deployment's policy. It exits with 3 if there is a finding.

    \b
    Example:
      terraform plan -out=tfplan
      terraform show -json tfplan | tagfollow check-terraform -
    """
    from .check import check, lines
    from .show import read

    given = given_policy(policy)
    rules = given.parse() if given else Policy()
    outside = Patterns(outside_keys) if all_resources or outside_keys else None
    report = check(read(file, getattr(file, "name", "<stdin>")), rules, only_certain=certain, outside=outside)
    Output(format).show(report, lines(report), ())
    sys.exit(3 if report.findings else 0)
