"""What an editor says of each key: its field's docstring, or else a line from here."""

import ast
import inspect
import itertools
import textwrap

from pydantic import BaseModel

from layerplan.core.fields import Data

# By class and field, for fields whose names say enough in the code.
FALLBACK_DESCRIPTIONS = {
    "Hardware.unit": "The unit of every time in the file.",
    "Device.name": "Unique among the devices. In a layer's times, a pool's name stands for each of its members.",
    "Task.period": "The time between two jobs. A fraction such as 100/3 is exact. Give this or `rate`.",
    "Task.weight": "The task's share in the objective.",
    "Task.layers": "A list, or the name of a CSV table.",
    "Plan.tasks": "The networks that share the devices, each with `layers` or `variants`.",
    "Plan.capacity": "The amount of each resource that tasks and variants use. `power` caps the board's mean watts.",
    "PlanTask.variants": "In place of `layers`: the models to choose from.",
    "PlanVariant.layers": "A list, or the name of a CSV table.",
    "Selection.tasks": "Each gets one of its variants.",
    "SelectionTask.variants": "The models to choose from.",
    "Setting.accelerator": "The processing elements and their links.",
    "Mapping.task": "The network to place.",
    "Mesh.rows": "How many rows of elements there are.",
    "Mesh.columns": "How many columns of elements there are.",
    "Mesh.temperatures": "The temperatures of single elements.",
    "Network.nodes": "Names, or keys for each node. Each node gets an element of its own.",
    "Network.edges": "Each is {from: a, to: b}, or [a, b] with an optional traffic.",
    "Edge.source": "The node that sends.",
    "Edge.target": "The node that receives.",
    "WrittenLadder.levels": "What the governor switches between, lightest first.",
    "WrittenLadder.footprints": "In place of `levels`: each level's shares of compute, memory and power.",
    "WrittenLadder.scores": "With `footprints`: each level's score.",
    "WrittenLadder.overload_cost": "What a second in overload costs, in the scores' unit.",
    "WrittenLadder.switch_cost": "What a change of level costs, in the scores' unit.",
    "WrittenLevel.score": "More is better.",
    "WrittenLevel.footprint": "Its shares of the board's compute, memory and power.",
    "Hardware.machine": "Where `profile` measured the times.",
    "Machine.processor": "The processor's name.",
    "Machine.cores": "How many cores it has.",
    "Machine.memory_gb": "Its memory.",
    "Machine.accelerators": "Its accelerators' names.",
    "Machine.libraries": "The version of each library that took part.",
    "Machine.quantile": "Which of the measured times counts.",
    # These mean the same wherever they stand.
    "version": "The version of the file's format.",
    "profile": "The model as `profile` timed it.",
    "name": "Unique among its kind.",
    "capacity": "The amount of each resource, in any unit.",
    "chains": "Paths from a sensor to an output, along which the latency is reported, limited or minimised.",
    "scoring": "How metrics become scores.",
    "min_score": "Variants that score less are ruled out.",
    "priority": "Higher is more urgent.",
    "temperature": "In degrees.",
}


def descriptions_of(model: type[BaseModel]) -> dict[str, str]:
    """Each field's description, by its name. A subclass's description replaces its parents'."""
    described = {
        name: field.description or FALLBACK_DESCRIPTIONS.get(name) for name, field in model.model_fields.items()
    }
    for ancestor in (x for x in reversed(model.__mro__) if issubclass(x, Data)):
        docstrings = _docstrings(ancestor)
        for name in described:
            described[name] = (
                docstrings.get(name) or FALLBACK_DESCRIPTIONS.get(f"{ancestor.__name__}.{name}") or described[name]
            )
    return {name: text.replace("None means", "Left out, it is") for name, text in described.items() if text}


def _docstrings(model: type) -> dict[str, str]:
    """The docstrings under a class's fields.

    pydantic can read these too, but only as each class is defined, which every command would wait for.
    """
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    found = {}
    for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found
