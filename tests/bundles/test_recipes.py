"""The lists of what a bundle holds, against the source."""

import tomllib

import botocore.session

from bundles.source import bundled_source
from samples import ROOT
from tagfollow_aws.deploy.stack import RECIPE

PACKAGES = {"tagfollow": "shared", "tagfollow_aws": "aws_lambda", "tagfollow_azure": "azure_function"}


def left_out():
    modules = {
        ".".join(path.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(".__init__")
        for package, folder in PACKAGES.items()
        for path in (ROOT / folder / package).rglob("*.py")
    }
    return modules.difference(*map(bundled_source, PACKAGES))


def test_the_bundles_leave_out_deployment_analysis_and_the_commands_ledger_code():
    ledger = {f"tagfollow.ledger.{name}" for name in ("sqlite", "copying", "history")}
    assert left_out() >= {*(f"{package}.deploy" for package in PACKAGES), "tagfollow.analysis", *ledger}


def test_the_bundles_leave_out_exactly_what_the_functions_are_forbidden_to_import():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (contract,) = (each for each in contracts if "bundles leave out" in each["name"])
    missing = left_out()
    assert {name for name in missing if name.rpartition(".")[0] not in missing} == set(contract["forbidden_modules"])


def test_the_aws_recipe_lists_exactly_the_services_that_the_bundled_source_names():
    source = "".join(bundled_source("tagfollow_aws").values())
    named = {service for service in botocore.session.Session().get_available_services() if f'"{service}"' in source}
    assert set(RECIPE.botocore_models) == named
