"""The mapping problem: a task, the accelerator that it is to run on, and what runs there already.

The task is a graph of nodes, and the accelerator is a graph of processing elements. The hop limit is the most links
that may lie between the elements of two adjacent nodes.
"""

import hashlib
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator, SerializeAsAny, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import quoted, unknown
from layerplan.core.fields import Amount, Exact, Name, Number, Problem, Whole, require_distinct, spelled
from layerplan.instances.mapping.accelerator import Accelerator, layout
from layerplan.instances.mapping.memo import Memoizing, digest, memoized
from layerplan.instances.mapping.network import Network
from layerplan.instances.mapping.values import A_LIST, Names

Hops = int | Literal["auto"]


def read_hops(given: object) -> Hops:
    """Parse a hop limit: a whole number from 1, or `auto`."""
    text = str(given).strip().casefold().removesuffix(".0")
    if text == "auto":
        return "auto"
    if not (text.isdecimal() and 0 < len(text) < 10 and int(text)):
        raise ValueError(f"{quoted(given)} is not a hop limit; write a whole number from 1, or auto")
    return int(text)


def _share(slack: Fraction) -> Fraction:
    """Return `slack`, or raise `ValueError` if it is more than 1, which is all of a task's elements."""
    if slack > 1:
        raise ValueError(f"{spelled(slack)} is more than 1; write a share, such as 0.25 for 25%")
    return slack


class Terms(Memoizing):
    """The terms on which a task gives up elements to a more urgent one."""

    slack: Annotated[Exact, AfterValidator(_share)] = Fraction(0)
    """The fraction of the task's elements that it can give up.

    The task is taken to slow in proportion to the elements that it loses, so this is the spare fraction of its time
    budget.
    """
    preempt_cost: Amount = 10.0
    """What each element that is taken from the task adds to the cost of a placement."""


class Running(Terms):
    """A task that already holds elements of the accelerator."""

    name: Name
    priority: Whole = 0
    """The task's urgency. Only a task of a higher priority may take its elements."""
    elements: Names
    """The names of the elements that the task holds now."""
    lost: Annotated[Whole, Field(ge=0)] = 0
    """How many further elements the task has already given up to more urgent tasks.

    They are not listed in `elements`, and they count against its `slack`.
    """


class Setting(Problem, Memoizing):
    """A mapping problem without its task."""

    accelerator: Accelerator
    max_hops: Annotated[SerializeAsAny[Hops], PlainValidator(read_hops)] = 1
    """The most links that an edge's path may have. `auto` takes the smallest limit that works."""
    max_temperature: Number = 90.0
    """The temperature in degrees above which an element is not used."""
    running: Annotated[tuple[Running, ...], Field(fail_fast=True), A_LIST] = ()
    """The tasks that already hold elements."""

    @model_validator(mode="after")
    def _elements_have_one_owner(self) -> Self:
        """Check that the running tasks have distinct names, and hold only known elements that no other holds."""
        limits.require_at_most(len(self.running), limits.TASKS, "running tasks")
        require_distinct((task.name for task in self.running), "running tasks")
        number = layout(self.accelerator).number
        owners = dict[str, str]()
        for index, task in enumerate(self.running):
            place = f"running[{index}] {quoted(task.name)}, elements"
            for name in task.elements:
                if name not in number:
                    raise ValueError(f"{place}: {unknown('element', name, number)}")
                if name in owners:
                    clash = (
                        "is listed twice" if owners[name] == task.name else f"is owned by {quoted(owners[name])} too"
                    )
                    raise ValueError(f"{place}: {quoted(name)} {clash}; an element has one owner, so remove one")
                owners[name] = task.name
        return self


class Mapping(Setting):
    """The problem of placing a task's nodes on an accelerator's elements, with every edge within a hop limit."""

    task: Network

    def content_hash(self) -> str:
        """Return a hash of the problem's content, by which a result is matched to it."""
        return _content_hash(self)


@memoized
def _content_hash(problem: Mapping) -> str:
    """Combine the cached digests of the parts, since one accelerator serves many problems."""
    parts = [digest(part) for part in (problem.accelerator, problem.task, *problem.running)]
    return hashlib.sha256(b"".join(parts) + f"{problem.max_hops} {problem.max_temperature}".encode()).hexdigest()[:32]
