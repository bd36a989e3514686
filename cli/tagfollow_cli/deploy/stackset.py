"""A StackSet over an organisation's accounts and regions, held by one stack in the configured region."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from tagfollow.errors import BadInput, CloudError
from tagfollow.provider import Provider, ScopeOptions
from tagfollow.report import Failure
from tagfollow_cli.text import say

from . import aws_parameters, bundle, sam
from .files import AWS_TEMPLATE, STACKSET_BUCKET, STACKSET_GENERATOR
from .parameters import listed, refuse_unknown
from .programs import UV, run, scratch
from .region import Region, regions
from .request import Deployment, Removal
from .rollout import Outcome, confirm, no_plan, show_plan

STACK, BUCKET_STACK = "tagfollow-stackset", "tagfollow-code"
TRANSLATOR = "aws-sam-translator==1.115.0,pyyaml"


def deploy(cloud: Provider, options: ScopeOptions, request: Deployment) -> Outcome:
    refuse_unknown(request.parameters, [*aws_parameters.settable(), "StartPaused"])
    overrides = aws_parameters.of_policy(request.policy.parse()) | dict(request.parameters)
    if request.plan and not request.plan_role:
        raise BadInput("give --plan-role NAME, a role that can read each account, or --no-plan to go without a plan")
    home = _home(cloud, options)
    before = home.stack(STACK)
    units = request.units or listed((before or {}).get("Units", ""))
    if not (options.regions or options.all_regions):
        options = replace(options, regions=listed((before or {}).get("Regions", "")))
    if not (units and (options.regions or options.all_regions)):
        raise BadInput(f"{home.name} has no StackSet yet; give --unit and --region")
    served = _all(cloud, options)
    organisation, manager = home.organisation()
    overrides |= {"StartPaused": request.pause_token} if request.pause_token else {}
    overrides |= {"Units": ",".join(units), "Regions": ",".join(region.name for region in served)}
    overrides["CallAs"] = "SELF" if home.account == manager else "DELEGATED_ADMIN"
    if request.plan:
        everywhere = replace(options, regions=listed(overrides["Regions"]), all_regions=False)
        if unread := show_plan(cloud.scopes(replace(everywhere, all_accounts=request.plan_role)), request.policy):
            raise no_plan(unread)
        say("That plan covers every account of the organisation, in these units or not.")
    summary = [f"{organisation}: {'upgrade' if before else 'deploy'} the StackSet in {home.name}"]
    summary += aws_parameters.differences(before, overrides)
    for name in ("Units", "Regions"):
        if left := sorted(set(listed((before or {}).get(name, ""))) - set(listed(overrides[name]))):
            summary.append(f"  It is REMOVED from {', '.join(left)}.")
    confirm(summary, yes=request.yes)

    with scratch() as folder:
        template = generate(folder)
        bundle.build("aws", folder / "code.zip", request.policy.text.encode())
        code = (folder / "code.zip").read_bytes()
        # CloudFormation updates a function only when its key changes.
        overrides |= {"CodeKey": f"{hashlib.sha256(code).hexdigest()}.zip", "CodeAccount": home.account}
        for region in served:
            sam.deploy(region, BUCKET_STACK, STACKSET_BUCKET, {"Organisation": organisation})
            region.upload(_bucket(region), overrides["CodeKey"], code)
        sam.deploy(home, STACK, template, overrides)
    say("Deployed. In each account, commands see the policy and the pause once a function has run: within an hour.")
    say("To check the accounts: tagfollow status aws --probe --all-accounts ROLE --region NAME")
    return Outcome()


def remove(cloud: Provider, options: ScopeOptions, request: Removal) -> Outcome:
    refuse_unknown(request.parameters, ())
    home = _home(cloud, options)
    before = home.stack(STACK)
    names = tuple(dict.fromkeys([*listed((before or {}).get("Regions", "")), *options.regions]))
    if not (names or options.all_regions):
        say(f"There is no stack named {STACK} in {home.name}.")
        return Outcome()
    served = [each for each in _all(cloud, replace(options, regions=names)) if each.stack(BUCKET_STACK) is not None]
    summary = [] if before is None else ["Delete the StackSet, from all of its accounts and regions."]
    summary += [f"Delete the bucket {_bucket(region)}." for region in served]
    confirm([*summary, "Every ledger and every tag stays as it is."], yes=request.yes)
    if before is not None:
        sam.delete(home, STACK)
    for region in served:
        region.empty_bucket(_bucket(region))
        sam.delete(region, BUCKET_STACK)
    return Outcome()


def generate(folder: Path) -> Path:
    """Writes the StackSet's templates, and gives the one to deploy."""
    python = [*UV, "run", "--quiet", "--no-project", "--isolated", "--python", UV[0], "--with", TRANSLATOR]
    run("uv run", [*python, STACKSET_GENERATOR, AWS_TEMPLATE, folder])
    return folder / "stackset.json"


def _home(cloud: Provider, options: ScopeOptions) -> Region:
    if options.all_accounts or len(options.profiles) > 1 or len(options.assume_roles) > 1:
        raise BadInput("one account holds a StackSet, so give at most one --profile or role, and no --all-accounts")
    try:
        (home,) = _all(cloud, replace(options, regions=(), all_regions=False))
    except BadInput as error:
        raise BadInput(f"a StackSet is held in the profile's own region, or in AWS_DEFAULT_REGION: {error}") from None
    return home


def _all(cloud: Provider, options: ScopeOptions) -> list[Region]:
    """A StackSet is one operation, so a region that is missed would be one that it is removed from."""
    found = []
    for region in regions(cloud, options):
        if isinstance(region, Failure):
            raise CloudError(region.code, region.message)
        found.append(region)
    return found


def _bucket(region: Region) -> str:
    return f"tagfollow-code-{region.account}-{region.name}"
