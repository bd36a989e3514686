"""From event to tag in simulated time, on both clouds. docs/performance.md has the method."""

import io
import logging
import math
import random
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tagfollow.ledger.sqlite import SqliteLedger
from tagfollow_sandbox import Vm
from tagfollow_sandbox.aws import AwsSandbox
from tagfollow_sandbox.azure import AzureSandbox
from tagfollow_sandbox.isolation import isolated
from tagfollow_sandbox.simulation import Deployment, simulated

EVENTS, SECONDS, VMS, MAX_LAG = 1000, 3600, 50, 30
KEYS = ("CostCenter", "Team", "Environment", "Owner", "Build")


class Due(NamedTuple):
    """From `time` on, these disks should have this value, or with None not have the key."""

    time: float
    vm: str
    disks: tuple[str, ...]
    key: str
    value: str | None


class Workload:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._cloud = deployment, deployment.cloud
        self._chance = random.Random(0)  # apart from the lags, so that both clouds meet the same events
        self._vms = [self._cloud.vm(dict.fromkeys(KEYS, "first"), os={}, data=[{}, {}]) for _ in range(VMS)]
        self.events: list[list[Due]] = []

    def run(self) -> None:
        deployment, chance = self._deployment, self._chance
        deployment.queue.sweep()
        deployment.drain()
        deployment.run(120)
        deployment.queue.delivered.clear()
        deployment.reads.lag = partial(random.Random(1).uniform, 0, MAX_LAG)
        kinds = {self._retag: 70, self._untag: 10, self._add_disk: 10, self._launch: 10}
        moments = sorted(deployment.clock.now + chance.uniform(0, SECONDS) for _ in range(EVENTS))
        for moment in moments:
            deployment.run_until(moment)
            (happen,) = chance.choices(list(kinds), list(kinds.values()))
            self.events.append(happen(chance.choice(self._vms)))
        deployment.drain()

    def _retag(self, vm: Vm) -> list[Due]:
        return self._set(vm, self._chance.choice(KEYS), f"v{len(self.events)}")

    def _untag(self, vm: Vm) -> list[Due]:
        keys = sorted(self._cloud.tags(vm.id))
        return self._set(vm, self._chance.choice(keys), None) if keys else self._retag(vm)

    def _set(self, vm: Vm, key: str, value: str | None) -> list[Due]:
        self._deployment.retag(vm, **{key: value})
        return [Due(self._deployment.clock.now, vm.id, (vm.os, *vm.data), key, value)]

    def _add_disk(self, vm: Vm) -> list[Due]:
        self._deployment.attach(vm, disk := self._deployment.create_disk())
        return self._every_tag(vm, disk)

    def _launch(self, _: Vm) -> list[Due]:
        vm = self._deployment.launch(dict.fromkeys(KEYS, "first"))
        return self._every_tag(vm, vm.os, *vm.data)

    def _every_tag(self, vm: Vm, *disks: str) -> list[Due]:
        return [Due(self._deployment.clock.now, vm.id, disks, *tag) for tag in self._cloud.tags(vm.id).items()]

    def delay(self, due: Due, disk: str) -> float:
        """Until the disk has that value, or a later one of its VM's, and never again an earlier one."""
        history = self._deployment.reads.history
        later = {due.value} | {tags.get(due.key) for time, tags in history.get(due.vm, ()) if time >= due.time}
        right_since = -math.inf if None in later else math.inf
        for time, tags in history.get(disk, ()):
            right_since = min(right_since, time) if tags.get(due.key) in later else math.inf
        return max(right_since - due.time, 0)

    def is_in_step(self) -> bool:
        tags = self._cloud.tags
        return all(tags(disk) == tags(due.vm) for event in self.events for due in event for disk in due.disks)


def measure(cloud: AwsSandbox | AzureSandbox, name: str) -> None:
    cloud.latency = 0.02
    with (
        TemporaryDirectory() as folder,
        redirect_stdout(io.StringIO()),  # Lambda's metrics
        simulated(cloud, SqliteLedger(Path(folder, "ledger.db"), "")) as deployment,
    ):
        workload = Workload(deployment)
        workload.run()
    if not workload.is_in_step():
        raise SystemExit(f"{name}: a disk was left without its VM's tags")
    delays = sorted(
        max((workload.delay(due, disk) for due in event for disk in due.disks), default=0) for event in workload.events
    )
    queue, work = deployment.queue, f"{name}, from event to tag with lagging reads"
    rows = [
        (f"{work}: 99% within, s", f"median {delays[EVENTS // 2]:.0f} s", delays[EVENTS * 99 // 100 - 1], 60),
        (f"{work}: all within, s", f"{sum(delay > 60 for delay in delays)} of {EVENTS} past 60 s", delays[-1], 180),
        (f"{work}: dead letters", f"{len(queue.delivered)} deliveries", len(queue.dead_letters), 0),
    ]
    for title, figures, value, goal in rows:
        print(f"| {title} | {figures} | {value:.3g} | {goal}{'' if value <= goal else ' (missed)'} |", flush=True)


def main() -> None:
    logging.disable()
    with AwsSandbox() as aws, AzureSandbox() as azure, isolated(aws, azure):
        measure(aws, "AWS")
        measure(azure, "Azure")


if __name__ == "__main__":
    main()
