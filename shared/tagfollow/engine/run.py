"""Carries an operation through one place, and yields each resource's final plan once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tagfollow.cloud.protocol import Detached, Observation
from tagfollow.model import Child
from tagfollow.planning.options import PlanOptions
from tagfollow.planning.plan import Plan

from .reconciler import Reconciler
from .steps import Step, Steps
from .writer import Task


class Batch(NamedTuple):
    """A part of a place, as the analyses receive it."""

    options: PlanOptions
    seen: Observation
    tasks: list[Task]
    detached: tuple[Child, ...] = ()  # disks without a VM, whether or not they are planned

    @property
    def plans(self) -> list[Plan]:
        return [task.plan for task in self.tasks]


def run_steps(
    reconciler: Reconciler, options: PlanOptions, steps: Steps, wait: Callable[[int], bool]
) -> Iterator[Batch]:
    """Run the steps. The plans of resources whose reads have not settled come last.

    `wait` is given their number. If it waits for the settle time and returns true, they are planned again first.
    """
    nothing = Observation(reconciler.context.now())
    unsettled: dict[str, Task] = {}
    for step in steps:
        if isinstance(step, Detached):
            yield Batch(options, nothing, [], tuple(step.disks))
        elif isinstance(step, Step):
            tasks = reconciler.run(*step)
            waiting = reconciler.waiting.get(step.operation, {})
            unsettled.update({task.plan.child.id: task for task in tasks if task.plan.child.id in waiting})
            yield Batch(options, step.seen, [task for task in tasks if task.plan.child.id not in waiting])
    if unsettled and wait(len(unsettled)):
        unsettled.update({task.plan.child.id: task for task in reconciler.look_again()})
    yield Batch(options, nothing, list(unsettled.values()))
