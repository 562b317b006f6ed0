"""The selection problem: tasks with lighter and heavier variants, and the capacities that they share.

These types validate themselves, so an instance that exists is well formed.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WrapValidator, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import quoted, unknown
from layerplan.core.fields import Amount, Amounts, Data, Name, Problem, Score, clean_name, require_distinct

METRICS = ("precision", "recall", "map", "fps")
"""The measurements that a variant may give in place of a score. `map` is mean average precision."""


def _known_metrics(given: Any, validate: Callable[[Any], dict[str, float]]) -> dict[str, float]:
    """Validate metrics in any letter case, and put them in the order of `METRICS`."""
    spelled = validate(given)
    amounts = {name.casefold(): amount for name, amount in spelled.items()}  # people write mAP and FPS
    if len(amounts) < len(given):
        require_distinct((clean_name(name).casefold() for name in given), "metrics")
    for name in amounts:
        if name not in METRICS:
            raise ValueError(unknown("metric", name, METRICS))
    return {name: amounts[name] for name in METRICS if name in amounts}


def _lower_case(given: Any) -> str:
    return str(given).casefold()


Metrics = Annotated[dict[Name, Amount], WrapValidator(_known_metrics)]


class Variant(Data):
    """One model that can do a task, with its quality and the resources that it uses."""

    name: Name
    score: Score | None = None
    """The variant's quality, of which more is better. Give this or `metrics`."""
    metrics: Metrics = Field(default_factory=dict)
    """Measurements from which a score is worked out, in place of `score`. More is better for each."""
    uses: Amounts = Field(default_factory=dict)
    """How much the variant uses of each resource. One left out is not used."""
    model: str | None = None
    """The file of weights. No solver reads it."""

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        if (self.score is None) != bool(self.metrics):
            raise ValueError("give exactly one of `score` and `metrics`")
        return self


def require_comparable(variants: Sequence[Variant]) -> None:
    """Raise a ValueError unless the variants have distinct names, and all give a score or all the same metrics."""
    require_distinct((variant.name for variant in variants), "variants")
    first = variants[0]
    for variant in variants:
        if variant.metrics.keys() != first.metrics.keys():
            own, other = (", ".join(each.metrics) or "a score" for each in (variant, first))
            raise ValueError(
                f"variant {quoted(variant.name)} gives {own}, but {quoted(first.name)} gives {other}; "
                "give the same for every variant of a task"
            )


class SelectionTask(Data):
    """A task that any one of several variants can do."""

    name: Name
    weight: Amount = 1.0
    """The factor on the task's score in the total."""
    min_score: Score | None = None
    """Variants that score less than this are ruled out."""
    variants: list[Variant] = Field(default_factory=list, fail_fast=True)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.variants:
            raise ValueError("the task has no variants; list at least one under `variants`")
        require_comparable(self.variants)
        return self


class Scoring(Data):
    """The rule that turns a variant's metrics into its score."""

    method: Annotated[Literal["weighted", "two-stream"], BeforeValidator(_lower_case)] = "weighted"
    """Whether a score is a weighted sum of the scaled metrics or, with `two-stream`, of their softmaxes."""
    weights: Metrics = Field(default_factory=dict)
    """The weight of each metric. One left out counts for nothing. With none given, each counts once."""

    @model_validator(mode="after")
    def _something_counts(self) -> Self:
        if self.weights and not any(self.weights.values()):
            raise ValueError("every weight is zero; give some metric a positive one")
        return self


class Selection(Problem):
    """Tasks that each need one variant, and the capacities that their summed uses must stay within."""

    capacity: Amounts = Field(default_factory=dict)
    """The amount that there is of each resource, in any unit."""
    scoring: Scoring = Field(default_factory=Scoring)
    tasks: list[SelectionTask] = Field(fail_fast=True)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.tasks:
            raise ValueError("tasks: the list is empty; add at least one")
        limits.require_at_most(len(self.tasks), limits.TASKS, "tasks")
        limits.require_at_most(sum(len(task.variants) for task in self.tasks), limits.VARIANTS, "variants")
        limits.require_at_most(len(self.capacity), limits.RESOURCES, "resources")
        require_distinct((task.name for task in self.tasks), "tasks")
        for index, task in enumerate(self.tasks):
            if fault := self._fault_in(task):
                raise ValueError(f"tasks[{index}] {quoted(task.name)}, {fault}")
        return self

    def scores(self) -> dict[str, dict[str, float]]:
        """Each variant's score by task and variant, before the task's weight. It is given, or made from `metrics`."""
        from layerplan.instances.selection.scoring import scores_of  # which imports this module

        return {
            task.name: dict(
                zip((variant.name for variant in task.variants), scores_of(task, self.scoring), strict=True)
            )
            for task in self.tasks
        }

    def _fault_in(self, task: SelectionTask) -> str | None:
        """Say which resource or metric the task and the rest of the file disagree on, if any."""
        for variant in task.variants:
            if not variant.uses.keys() <= self.capacity.keys():
                name = min(variant.uses.keys() - self.capacity.keys())
                hint = f" ({unknown('resource', name, self.capacity)})" if self.capacity else ""
                return f"variant {quoted(variant.name)}, uses: `capacity` lacks {quoted(name)}; add it there{hint}"
        given = task.variants[0].metrics
        for metric, weight in self.scoring.weights.items():
            if weight and given and metric not in given:
                return f"metrics: `scoring` weighs {quoted(metric)}, which the variants lack; add it or drop its weight"
        return None


def signs_of_variants(document: dict[str, Any]) -> int:
    """Count the keys that suggest a file is about variants, valid or not. This helps to tell a file's kind."""
    tasks = document.get("tasks")
    has_variants = isinstance(tasks, list) and any(isinstance(task, dict) and "variants" in task for task in tasks)
    return len(document.keys() & {"capacity", "scoring"}) + int(has_variants)
