"""The commands for mapping a network onto an accelerator: `layerplan map` and `fuse`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from layerplan.cli import options
from layerplan.cli.solving import load_as, solve_and_print
from layerplan.core.errors import InputError
from layerplan.core.files.extensions import PROBLEM

MappingFile = Annotated[Path, typer.Argument(metavar="MAPPING", help="The mapping's YAML or JSON file.")]


def map(
    mapping: MappingFile,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    first: Annotated[bool, Option("--first", help="Stop at the first valid placement.")] = False,
    quantized: Annotated[bool, Option("--quantized", help="Make the pso solver use 8-bit particles.")] = False,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Place a network's nodes on an accelerator's elements.

    Solvers: auto, ullmann, highs, beam, grasp, pso. Ctrl-C returns the best placement so far.
    """
    if quantized and solver == "auto":
        raise InputError("--quantized is a setting of the swarm; add --solver pso")
    settings = options.given(time_limit=time_limit, iterations=iterations, workers=workers, quantized=quantized or None)
    settings |= {"seed": seed, "first": first}
    solve_and_print(load_as("mapping", mapping), solver, settings, as_json, output, report)


def fuse(
    mapping: MappingFile,
    stages: Annotated[int, Option(metavar="N", help="The most nodes that the task may have.")],
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            callback=options.extension_check(PROBLEM),
            help="The file to write. Its extension chooses YAML or JSON.",
        ),
    ],
) -> None:
    """Fuse neighbouring nodes into fewer, balanced stages."""
    from layerplan.core.files.output import require_writable, write_text
    from layerplan.core.files.problems import problem_text
    from layerplan.instances.mapping.stages import fuse

    problem = load_as("mapping", mapping)
    require_writable([output], problem.sources)
    fused = fuse(problem, stages)
    is_yaml = output.suffix.lower() in (".yaml", ".yml")
    write_text(output, problem_text(fused, ".yaml" if is_yaml else ".json"))
    print(f"wrote {output}: {len(problem.task.nodes)} nodes became {len(fused.task.nodes)}")


COMMANDS = [map, fuse]
