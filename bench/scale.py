"""Large fleets and journals, beside the last release. docs/performance.md has the method."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from measure import Cost, measure
from tagfollow.ledger import journal
from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow.report import new_run
from tagfollow_sandbox.aws import AwsSandbox
from tagfollow_sandbox.azure import AzureSandbox
from tagfollow_sandbox.large_fleet import large_fleet

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "ff3d948"
PACKAGES = ("shared", "cli", "aws_lambda", "azure_function")
TAGS = {"CostCenter": "4410", "Team": "shop", "Environment": "production", "Owner": "platform"}
SMALL, LARGE, JOURNAL_ROWS = 2_000, 20_000, 100_000
REPEATS = 5

Result = tuple[str, str, float, float]  # the work, the figures, the value and the goal
Fleet = Callable[[int, bool], AbstractContextManager[None]]  # of this size; are its disks in step?


def released() -> Path:
    """The release's source, from git, in the working folder."""
    if not (folder := Path(RELEASE).resolve()).exists():
        folder.mkdir()
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, *PACKAGES], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def tagfollow(source: Path, *arguments: object) -> Cost:
    path = os.pathsep.join(str(source / package) for package in PACKAGES)
    return measure("env", f"PYTHONPATH={path}", Path(sys.executable).with_name("tagfollow"), *arguments)


@contextmanager
def aws_fleet(aws: AwsSandbox, size: int, in_step: bool) -> Iterator[None]:
    with large_fleet(aws, size, TAGS, in_step=in_step) as url:
        os.environ["AWS_ENDPOINT_URL_EC2"] = url
        yield


@contextmanager
def azure_fleet(azure: AzureSandbox, size: int, in_step: bool) -> Iterator[None]:
    azure.reset()
    for n in range(size):
        tags = TAGS | {"Name": f"vm-{n}"}
        on_disks = tags if in_step else {}
        azure.vm(tags, on_disks, [on_disks, on_disks], group=f"rg-{n // 50}")
    yield


def large_fleets(cloud: str, fleet: Fleet) -> Iterator[Result]:
    name = cloud.lower()
    with fleet(SMALL, True):
        (small,) = _idle_sweeps(name, SMALL, ROOT)
    with fleet(LARGE, True):
        large, before = _idle_sweeps(name, LARGE, ROOT, released())
    work = f"{cloud}, idle sweep of {LARGE:,} VMs"
    yield f"{work}: CPU", f"{large.cpu:.1f} s against {RELEASE}'s {before.cpu:.1f} s", large.cpu / before.cpu, 0.5
    yield (
        f"{work}: growth of CPU",
        f"{large.cpu:.1f} s against {small.cpu:.1f} s for {SMALL:,}",
        large.cpu / small.cpu,
        11,
    )
    yield _memory(f"{work}: peak MiB", large, before, 256)
    with fleet(LARGE, False):
        plan = "plan", name, "--format", "json", "--ledger", "empty.db", "--rate", 1000
        now, before = tagfollow(ROOT, *plan), tagfollow(released(), *plan)
        yield _memory(f"{cloud}, first plan of {LARGE:,} VMs as JSON: peak MiB", now, before, 200)


def _idle_sweeps(cloud: str, size: int, *sources: Path) -> list[Cost]:
    """Each has its own ledger, and its first run adopts. They then take turns; noise only ever adds."""
    sweeps = [
        partial(tagfollow, source, "apply", cloud, "--yes", "--ledger", f"{size}-{n}.db", "--rate", 1000)
        for n, source in enumerate(sources)
    ]
    rounds = [[sweep() for sweep in sweeps] for _ in range(1 + REPEATS)]
    return [min(costs, key=lambda cost: cost.cpu) for costs in zip(*rounds[1:], strict=True)]


def long_journal(aws: AwsSandbox) -> Iterator[Result]:
    """Each row is a run of its own, as from an event, which is the most that `runs` has to hold."""
    lines = tuple(journal.Line(key, None, value, "missing", "added", "done") for key, value in TAGS.items())
    rows = {}
    for n in range(JOURNAL_ROWS):
        moment = time.time() - 300 * n
        entry = journal.Entry(moment, new_run(moment), "event", f"vol-{n:017x}", "", (f"i-{n:017x}",), lines)
        rows[journal.entry_key(entry.run)] = entry.encode()
    SqliteLedger("journal.db", f"aws:{aws.account}:{aws.region}").put("journal", rows)
    now, before = (
        tagfollow(source, "runs", "aws", "--since", "400d", "--ledger", "journal.db") for source in (ROOT, released())
    )
    if len(now.output.splitlines()) != JOURNAL_ROWS:
        raise SystemExit("`runs` did not list every run")
    yield _memory(f"`runs --since 400d` over {JOURNAL_ROWS:,} journal rows: peak MiB", now, before, 128)


def _memory(work: str, now: Cost, before: Cost, goal: float) -> Result:
    return work, f"{now.mebibytes:.0f} against {RELEASE}'s {before.mebibytes:.0f}", now.mebibytes, goal
