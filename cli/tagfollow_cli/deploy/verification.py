"""The last step of a deployment: `status --probe`, and which of its results count against the deployment."""

from collections.abc import Sequence

from tagfollow.errors import CloudError
from tagfollow.provider import Scope
from tagfollow_cli.fleet.status import probe
from tagfollow_cli.text import say

# Other problems, such as a pause, a dry run or alarms that tell nobody, may be just what was asked for.
_BROKEN = {"crashed", "denied", "no-answer", "not-deployed", "probe-failed"}
_NO_RIGHT = ("AccessDenied", "AuthorizationPermissionMismatch")


def functions_work(scopes: Sequence[Scope], seconds: float) -> bool:
    """False if one is seen not to. The right to deploy need not include the right to probe, so its lack is no fault."""
    report = probe(scopes, seconds=seconds)
    if broken := [place.place for place in report.places if _BROKEN & {problem.kind for problem in place.problems}]:
        say(f"It is deployed, and does not work yet in {', '.join(broken)}. `tagfollow status --probe` asks again.")
    if report.failures:
        unchecked = f"It is deployed, and NOT checked in {', '.join(row.place for row in report.failures)}."
        if not all(row.code.startswith(_NO_RIGHT) for row in report.failures):
            raise CloudError("unchecked", f"{unchecked} Run `tagfollow status --probe`.")
        say(f"{unchecked} Run `tagfollow status --probe` with the right to send to its queue.")
    return not broken
