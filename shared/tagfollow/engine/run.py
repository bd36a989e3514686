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
    reconciler: Reconciler, options: PlanOptions, steps: Steps, wait: Callable[[int], object], always_wait: bool
) -> Iterator[Batch]:
    """Run the steps. The plans of resources whose reads have not settled come last.

    With `always_wait`, or if a move between spellings would otherwise be left out, those resources are planned again
    after the settle time. `wait` is given their number, and sleeps for that time.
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
    if unsettled and (always_wait or any(task.plan.move_is_unsettled for task in unsettled.values())):
        wait(len(unsettled))
        unsettled.update({task.plan.child.id: task for task in reconciler.replan_unsettled()})
    yield Batch(options, nothing, list(unsettled.values()))
