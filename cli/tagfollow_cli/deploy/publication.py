"""Telling a new deployment's ledger what the function would tell it only on its first run."""

import time

from tagfollow.errors import CloudError
from tagfollow.ledger import deployment, pauses
from tagfollow.ledger.store import Ledger
from tagfollow.policy.file import PolicyText
from tagfollow_cli.text import say

WAIT_SECONDS = 30


def publish(label: str, ledger: Ledger, policy: PolicyText, token: str, tries: int = 1) -> None:
    for left in reversed(range(tries)):
        try:
            deployment.publish(ledger, policy, token, time.time())
            paused = pauses.EVERYTHING in pauses.paused(ledger)
            say(f"{label}: deployed" + (", and paused until `tagfollow unpause`" if paused else ""))
            return
        except CloudError as error:
            if not left:
                outcome = "It is deployed, but commands will not see its policy or pause until a function has run."
                raise CloudError(error.code, f"{outcome} {error.message}") from None
            say(f"{label}: waiting for the right to use the ledger")
            time.sleep(WAIT_SECONDS)
