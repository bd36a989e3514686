"""The delay from an event to its tags, in simulated time. docs/performance.md describes the method."""

import io
import logging
import math
import random
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measure import Row
from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow_sandbox import Vm
from tagfollow_sandbox.aws import AwsSandbox
from tagfollow_sandbox.azure import AzureSandbox
from tagfollow_sandbox.isolation import isolated
from tagfollow_sandbox.simulation import Deployment, simulated

EVENTS, SECONDS, VMS, MAX_LAG = 1000, 3600, 50, 30
KEYS = ("CostCenter", "Team", "Environment", "Owner", "Build")


class Expected(NamedTuple):
    """From `time` on, these disks should have this value, or with None not have the key."""

    time: float
    vm: str
    disks: tuple[str, ...]
    key: str
    value: str | None


class Workload:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._cloud = deployment, deployment.cloud
        self._random = random.Random(0)  # separate from the lags, so that both clouds get the same events
        self._vms = [self._cloud.vm(dict.fromkeys(KEYS, "first"), os={}, data=[{}, {}]) for _ in range(VMS)]
        self.events: list[list[Expected]] = []

    def run(self) -> None:
        deployment, rng = self._deployment, self._random
        deployment.queue.sweep()
        deployment.drain()
        deployment.run(120)
        deployment.queue.delivered.clear()
        deployment.reads.lag = partial(random.Random(1).uniform, 0, MAX_LAG)
        kinds = {self._retag: 70, self._untag: 10, self._add_disk: 10, self._launch: 10}
        moments = sorted(deployment.clock.now + rng.uniform(0, SECONDS) for _ in range(EVENTS))
        for moment in moments:
            deployment.run_until(moment)
            (happen,) = rng.choices(list(kinds), list(kinds.values()))
            self.events.append(happen(rng.choice(self._vms)))
        deployment.drain()

    def _retag(self, vm: Vm) -> list[Expected]:
        return self._set(vm, self._random.choice(KEYS), f"v{len(self.events)}")

    def _untag(self, vm: Vm) -> list[Expected]:
        keys = sorted(self._cloud.tags(vm.id))
        return self._set(vm, self._random.choice(keys), None) if keys else self._retag(vm)

    def _set(self, vm: Vm, key: str, value: str | None) -> list[Expected]:
        self._deployment.retag(vm, **{key: value})
        return [Expected(self._deployment.clock.now, vm.id, (vm.os, *vm.data), key, value)]

    def _add_disk(self, vm: Vm) -> list[Expected]:
        self._deployment.attach(vm, disk := self._deployment.create_disk())
        return self._every_tag(vm, disk)

    def _launch(self, _: Vm) -> list[Expected]:
        vm = self._deployment.launch(dict.fromkeys(KEYS, "first"))
        return self._every_tag(vm, vm.os, *vm.data)

    def _every_tag(self, vm: Vm, *disks: str) -> list[Expected]:
        return [Expected(self._deployment.clock.now, vm.id, disks, *tag) for tag in self._cloud.tags(vm.id).items()]

    def delay(self, expected: Expected, disk: str) -> float:
        """Return the seconds until the disk has the expected value, or a later one, and never reverts."""
        history = self._deployment.reads.history
        later = {expected.value} | {
            tags.get(expected.key) for time, tags in history.get(expected.vm, ()) if time >= expected.time
        }
        right_since = -math.inf if None in later else math.inf
        for time, tags in history.get(disk, ()):
            right_since = min(right_since, time) if tags.get(expected.key) in later else math.inf
        return max(right_since - expected.time, 0)

    def is_in_sync(self) -> bool:
        tags = self._cloud.tags
        return all(
            tags(disk) == tags(expected.vm) for event in self.events for expected in event for disk in expected.disks
        )


def simulate(cloud: AwsSandbox | AzureSandbox, name: str) -> None:
    cloud.latency = 0.02
    with (
        TemporaryDirectory() as folder,
        redirect_stdout(io.StringIO()),  # Lambda's metrics
        simulated(cloud, SqliteLedger(Path(folder, "ledger.db"), "")) as deployment,
    ):
        workload = Workload(deployment)
        workload.run()
    if not workload.is_in_sync():
        raise SystemExit(f"{name}: a disk was left without its VM's tags")
    delays = sorted(
        max((workload.delay(expected, disk) for expected in event for disk in expected.disks), default=0)
        for event in workload.events
    )
    queue, work = deployment.queue, f"{name}, from event to tag with lagging reads"
    late = sum(delay > 60 for delay in delays)
    print(Row(f"{work}: 99% within, s", f"median {delays[EVENTS // 2]:.0f} s", delays[EVENTS * 99 // 100 - 1]))
    print(Row(f"{work}: all within, s", f"{late} of {EVENTS} past 60 s", delays[-1]))
    print(Row(f"{work}: dead letters", f"{len(queue.delivered)} deliveries", len(queue.dead_letters)), flush=True)


def main() -> None:
    logging.disable()
    with AwsSandbox() as aws, AzureSandbox() as azure, isolated(aws, azure):
        simulate(aws, "AWS")
        simulate(azure, "Azure")


if __name__ == "__main__":
    main()
