"""A plan: a workload whose tasks may give variants in place of layers.

A *choice* names one variant for each task. A plan can be seen as a `Selection`, the problem of making that choice, and
each choice turns it into a `Workload`. A plan validates itself mostly by building those two. Every key of a task or of
the board that is not about variants passes through to the workload untouched.
"""

import itertools
from collections.abc import Mapping, Sequence

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Amounts, Score
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.scheduling.chains import Chain, can_take_no_time
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.pools import require_few_entries, with_members
from layerplan.instances.scheduling.problem import POWER, Layer, Task, Workload
from layerplan.instances.scheduling.provenance import Profile
from layerplan.instances.selection.problem import Scoring, Selection, Variant

MAX_VARIANTS_PER_TASK = 100


class PlanVariant(Variant):
    """One version of a task's network, with its score, what it uses, and its layers."""

    profile: Profile | None = None
    layers: list[Layer] = Field(default_factory=list, fail_fast=True)


class PlanTask(Task):
    """A periodic task that gives either its layers or several variants to choose from."""

    min_score: Score | None = None
    variants: list[PlanVariant] | None = Field(default=None, fail_fast=True)

    @property
    def alternatives(self) -> list[PlanVariant]:
        """The task's variants. A task without any has one, which is named as the task is and scores nothing."""
        return self.variants or [PlanVariant(name=self.name, score=0.0, layers=self.layers)]

    def uses_with(self, variant: PlanVariant) -> dict[str, float]:
        """What the task uses of each resource when it runs this variant: its own `uses` plus the variant's."""
        resources = sorted(self.uses.keys() | variant.uses.keys())
        return {resource: self.uses.get(resource, 0.0) + variant.uses.get(resource, 0.0) for resource in resources}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """Check the variants. This replaces `Task`'s validator, which runs later on each variant."""
        if self.variants and self.layers:
            raise ValueError("give `layers` or `variants`, not both")
        if self.variants and self.steps:
            raise ValueError("give `steps` or `variants`, not both; the functions can be tasks of their own")
        if not self.variants and not self.layers:
            raise ValueError("the task has no variants; list at least one under `variants`, or give it `layers`")
        if not self.variants and self.min_score is not None:
            raise ValueError("a task without variants has no score; remove its `min_score`")
        limits.require_at_most(len(self.variants or ()), MAX_VARIANTS_PER_TASK, "variants")
        return self


class Plan(Hardware):
    """Periodic tasks, their variants, and the devices and capacities that they share."""

    tasks: list[PlanTask] = Field(fail_fast=True)
    capacity: Amounts = Field(default_factory=dict)
    scoring: Scoring = Field(default_factory=Scoring)
    chains: list[Chain] = Field(default_factory=list, fail_fast=True)

    @classmethod
    def of(cls, workload: Workload) -> Self:
        """Wrap a workload as a plan with nothing to choose."""
        stated = workload.model_copy(update={"tasks": workload.tasks_as_stated()})
        plan = validated(cls, stated.model_dump(exclude_defaults=True))
        plan.record_changes(workload.changes)
        plan.read_from(*workload.sources)
        return plan

    def selection(self) -> Selection:
        """Return the problem of choosing the variants alone, with no regard for time."""
        tasks = [
            {
                "name": task.name,
                "weight": float(task.weight),
                "min_score": task.min_score,
                "variants": [self._with_all_uses(task, variant) for variant in task.alternatives],
            }
            for task in self.tasks
        ]
        return validated(Selection, {"capacity": self.capacity, "scoring": self.scoring, "tasks": tasks})

    def _with_all_uses(self, task: PlanTask, variant: PlanVariant) -> PlanVariant:
        """The variant as a selection sees it: with its task's `uses` added, and without watts that nothing caps."""
        uses = task.uses_with(variant)
        if POWER not in self.capacity:
            uses.pop(POWER, None)
        return variant if uses == variant.uses else variant.model_copy(update={"uses": uses})

    def completed(self, choice: Mapping[str, str]) -> dict[str, str]:
        """Extend a choice to the tasks without variants, which take part in the `selection` too."""
        return {task.name: task.name for task in self.tasks if not task.variants} | dict(choice)

    def workload(self, choice: Mapping[str, str]) -> Workload:
        """Return the workload in which each task runs the variant that `choice` names for it."""
        choice = self.completed(choice)
        picked = []
        for task in self.tasks:
            variants = {variant.name: variant for variant in task.alternatives}
            if choice.get(task.name) not in variants:
                raise InputError(f"task {quoted(task.name)}: {unknown('variant', choice.get(task.name), variants)}")
            picked.append(variants[choice[task.name]])
        return self.workload_of(picked)

    def workload_of(self, variants: Sequence[PlanVariant | None]) -> Workload:
        """The workload in which each task runs the variant at its position.

        With None, a task takes no time, uses nothing and reads nothing. It stays all the same, since others may take
        their timing from it. A chain is left out if such a task stands anywhere but at its start.
        """
        idle = [Layer(name="idle", time=dict.fromkeys(self.device_names(), 0.0))]
        keys = Task.model_fields.keys() - {"layers"}
        tasks: list[Document] = []
        for task, variant in zip(self.tasks, variants, strict=True):
            document = task.model_dump(include=keys, exclude_defaults=True)
            if variant is None:
                document |= {"layers": idle, "uses": {}, "reads": []}
            else:
                document |= {"layers": variant.layers, "uses": task.uses_with(variant)}
                document |= {"model": variant.model, "profile": variant.profile} if variant.profile else {}
            tasks.append(document)
        left_out = {task.name for task, variant in zip(self.tasks, variants, strict=True) if variant is None}
        chains = [chain for chain in self.chains if left_out.isdisjoint(chain.path[1:])]
        hardware = {key: getattr(self, key) for key in Hardware.model_fields.keys() - {"origin"}}
        return validated(Workload, hardware | {"tasks": tasks, "chains": chains, "capacity": self.capacity})

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.selection()  # built only to validate it
        by_task = [task.alternatives for task in self.tasks]
        layers = sum(len(variant.layers) for alternatives in by_task for variant in alternatives)
        limits.require_at_most(layers, limits.LAYERS, "layers")
        pools = self.pools()
        if pools:
            require_few_entries((layer for each in itertools.chain(*by_task) for layer in each.layers), pools)
        self.workload_of([None] * len(by_task))  # validates all that does not depend on a variant
        # Validate every variant's layers: first each task's first variant, then each task's second, and so on.
        for rank in range(max(map(len, by_task))):
            variants = [alternatives[rank] if rank < len(alternatives) else None for alternatives in by_task]
            try:
                self.workload_of(variants)
            except InputError as error:
                raise ValueError(self._naming_the_variant(str(error), variants)) from None
        if pools:
            self._write_out_tasks([_with_members(task, pools) for task in self.tasks])
        # Tasks that take no time may not read each other in a cycle. The loop above would miss such a cycle between,
        # say, one task's first variant and another's second.
        if any(task.reads for task in self.tasks):
            self.workload_of([self._instant_variant_or_first(task) for task in self.tasks])
        return self

    def _instant_variant_or_first(self, task: PlanTask) -> PlanVariant:
        """A variant of the task that can take no time, or else its first."""
        instant = (variant for variant in task.alternatives if can_take_no_time(variant.layers, self))
        return next(instant, task.alternatives[0])

    def _naming_the_variant(self, message: str, variants: Sequence[PlanVariant | None]) -> str:
        """Add the variant's name to a workload's error message, which names only the task."""
        for index, (task, variant) in enumerate(zip(self.tasks, variants, strict=True)):
            place = f"tasks[{index}] {quoted(task.name)}"
            if task.variants and variant and message.startswith(place):
                return f"{place}, variant {quoted(variant.name)}{message.removeprefix(place)}"
        return message


def _with_members(task: PlanTask, pools: dict[str, list[str]]) -> PlanTask:
    """The task with each pool's name replaced by its members' names, in its own layers and in its variants'."""
    variants = [each.model_copy(update={"layers": with_members(each.layers, pools)}) for each in task.variants or ()]
    return task.model_copy(update={"layers": with_members(task.layers, pools), "variants": variants or task.variants})
