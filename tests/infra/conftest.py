"""`on_aws` and `on_azure` run a test on the template and on the module. Each takes a variant's name."""

from base64 import b64encode

import pytest

from infra import aws_facts, azure_facts, variants
from infra.tools import Module, compile_bicep

SLOW = pytest.mark.slow


@pytest.fixture(scope="session")
def aws_terraform(tmp_path_factory):
    return Module(tmp_path_factory.mktemp("aws"), "aws")


@pytest.fixture(scope="session")
def azure_terraform(tmp_path_factory):
    return Module(tmp_path_factory.mktemp("azure"), "azure")


@pytest.fixture(scope="session")
def aws_template():
    def facts(variant):
        given = dict(variants.AWS[variant])
        if "policy_text" in given:  # the module encodes the policy, and the template takes it encoded
            given["policy_text"] = f"base64({b64encode(given['policy_text'].encode()).decode()})"
        return aws_facts.of_template(given)

    return facts


@pytest.fixture(scope="session")
def aws_plans(aws_terraform):
    return aws_terraform.plans(variants.AWS | {"unlocked": {"lock_ledger": False}})


@pytest.fixture(scope="session")
def aws_module(aws_plans):
    return lambda variant: aws_facts.of_plan(aws_plans[variant])


@pytest.fixture(scope="session")
def bicep(tmp_path_factory):
    return compile_bicep(tmp_path_factory.mktemp("bicep"))


@pytest.fixture(scope="session")
def azure_template(bicep):
    return lambda variant: azure_facts.of_template(bicep, variants.AZURE[variant])


@pytest.fixture(scope="session")
def azure_module(azure_terraform):
    plans = azure_terraform.plans(variants.AZURE)
    return lambda variant: azure_facts.of_plan(plans[variant])


@pytest.fixture(params=["template", pytest.param("module", marks=SLOW)])
def on_aws(request):
    return request.getfixturevalue(f"aws_{request.param}")


@pytest.fixture(params=[pytest.param("template", marks=SLOW), pytest.param("module", marks=SLOW)])
def on_azure(request):
    return request.getfixturevalue(f"azure_{request.param}")
