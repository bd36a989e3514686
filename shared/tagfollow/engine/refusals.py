"""Finds the keys that a rule refuses, without trying every key on every resource.

A cloud refuses a write whole, and does not say for which of its keys.
"""

from collections.abc import Callable, Mapping

from tagfollow.errors import CloudError
from tagfollow.report import Change

Writes = Mapping[str, list[Change]]  # by resource
Results = dict[str, CloudError | None]
PROBES = 8


def is_about_a_key(error: CloudError | None) -> bool:
    return error is not None and error.kind == "key"


def trace(refused: Writes, send: Callable[[Writes], Results]) -> Writes:
    """Send the acceptable keys of writes that were refused for a key. Return the changes never tried alone.

    The first few resources are tried key by key, and the others once without the keys that failed there. That goes on
    until a round gets nothing but refusals, which is taken for a rule that covers all that is left.
    """
    doubtful = {id: changes for id, changes in refused.items() if len(changes) > 1}
    suspects: set[str] = set()
    shortened: set[str] = set()
    while doubtful:
        probes = {id: doubtful.pop(id) for id in list(doubtful)[:PROBES]}
        answers: list[CloudError | None] = []
        for turn in range(max(map(len, probes.values()))):
            results = send({id: [changes[turn]] for id, changes in probes.items() if turn < len(changes)})
            suspects.update(probes[id][turn].key for id, error in results.items() if is_about_a_key(error))
            answers += results.values()

        others = {id: [c for c in doubtful[id] if c.key not in suspects] for id in doubtful if id not in shortened}
        results = send({id: changes for id, changes in others.items() if 0 < len(changes) < len(doubtful[id])})
        shortened.update(results)
        answers += results.values()
        for id, error in results.items():
            if not is_about_a_key(error):
                doubtful[id] = [change for change in doubtful[id] if change.key in suspects]
        doubtful = {id: changes for id, changes in doubtful.items() if len(changes) > 1}

        if all(map(is_about_a_key, answers)):
            break
    return doubtful
