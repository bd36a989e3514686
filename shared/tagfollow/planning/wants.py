"""A tag that a child should have."""

from typing import NamedTuple

from tagfollow.policy.key_classes import KeyClass

from .options import PlanOptions
from .treatments import Treatment, as_copy


class Want(NamedTuple):
    key: str
    value: str | None  # None where it is in doubt
    source: str  # in words, for `explain`
    treatment: Treatment = as_copy
    given: str = ""  # its key in that source, where that is another
    doubt: str = ""  # why it has no value, and what to do
    named: bool = False  # a template, a control tag or a pin gives this very key to this child
    guard: KeyClass | None = None  # its class, if it is guarded and nothing names it

    def in_doubt(self, why: str) -> "Want":
        return self._replace(value=None, doubt=why)


Wanted = dict[str, Want]  # by folded key


def is_named(key: str, want: Want | None, options: PlanOptions) -> bool:
    """Return whether the key is named for the child that has this want, or for every child."""
    return options.names(key) or (want is not None and want.named)
