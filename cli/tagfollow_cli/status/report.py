"""What `status` found. These fields are its JSON report, and so a public contract. What cannot be known is None."""

from collections.abc import Iterator

from msgspec import Struct, field

from tagfollow.ledger.heartbeat import Check
from tagfollow.ledger.pauses import EVERYTHING
from tagfollow.monitor import Problem
from tagfollow.report import Failure
from tagfollow_cli.text import count, plain

_VERDICTS = {True: "may", False: "may not", None: "could not try to"}


class Place(Struct):
    place: str
    name: str | None = None  # a subscription's
    deployed: bool | None = None
    release: str | None = None
    policy: str | None = None  # its digest
    dry_run: bool | None = None
    paused: list[str] | None = None
    last_sweep: str | None = None
    last_event: str | None = None
    waiting: int | None = None
    dead_letters: int | None = None
    undone: int | None = None
    contested: int | None = None  # keys that stopped following because another tool keeps removing them
    probe: tuple[Check, ...] | None = None  # the function's answer
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.place})" if self.name else self.place


class StatusReport(Struct, kw_only=True):
    version: int = 1
    places: list[Place]
    failures: list[Failure]

    @property
    def has_problems(self) -> bool:
        return any(place.problems for place in self.places)

    def lines(self) -> Iterator[str]:
        unread = {failure.place for failure in self.failures}
        empty = [place for place in self.places if _is_empty(place) and place.place not in unread]
        for place in self.places:
            if place not in empty:
                yield from map(plain, _lines(place, place.place in unread))
        if empty:
            where = plain(empty[0].title) if len(empty) == 1 else count(len(empty), "place")
            yield f"{where}: no deployment, and no VMs"


def _is_empty(place: Place) -> bool:
    return place.deployed is False and not (place.problems or place.notes)


def _lines(place: Place, unread: bool) -> Iterator[str]:
    verdict = count(len(place.problems), "problem") if place.problems else "no problem found"
    yield f"{place.title}: {'could not be checked' if unread and not place.problems else verdict}"
    if place.deployed:
        paused = ", ".join("everything" if id == EVERYTHING else id for id in place.paused or ()) or "nothing"
        facts = {
            "release": place.release,
            "policy": f"{place.policy}, a dry run" if place.dry_run else place.policy,
            "paused": None if place.paused is None else paused,
            "last sweep": place.last_sweep,
            "last event": place.last_event,
            "waiting": place.waiting,
            "dead letters": place.dead_letters,
        }
        yield from (f"  {name:<13}{'unknown' if fact is None else fact}" for name, fact in facts.items())
    for check in place.probe or ():
        yield f"  {'probe':<13}{'failed to' if check.failed else _VERDICTS[check.allowed]} {check.action}"
    yield from (f"  ! {problem.kind}: {problem.message}" for problem in place.problems)
    yield from (f"  note: {note}" for note in place.notes)
