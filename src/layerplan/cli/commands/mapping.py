"""The commands for mapping a network onto an accelerator: `layerplan map`, `fuse` and `simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from layerplan.cli import options
from layerplan.cli.output import save_and_print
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


def simulate(
    mapping: MappingFile,
    loads: Annotated[
        str | None,
        Option(metavar="A,B", help="The loads to simulate, in arrivals per run time.  [default: 0.05,0.1,0.2,0.4,0.8]"),
    ] = None,
    arrivals: Annotated[
        int | None, Option(metavar="N", help="How many urgent tasks arrive at each load.  [default: 1000]")
    ] = None,
    run_time: Annotated[
        float | None, Option(metavar="MS", help="How long each urgent task runs.  [default: 10]")
    ] = None,
    deadline: Annotated[
        float | None,
        Option(metavar="MS", help="The time from an urgent task's arrival to its deadline.  [default: 1.5 run times]"),
    ] = None,
    solve_time: Annotated[
        float | None, Option(metavar="MS", help="Charge this for each decision, and not its measured time.")
    ] = None,
    policies: Annotated[
        str | None, Option(metavar="A,B", help="The policies to compare.  [default: preempt,wait,pause]")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed and --solve-time give the same figures.")] = 0,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Simulate urgent arrivals over an accelerator's running tasks."""
    from rich.console import Console
    from rich.live import Live

    from layerplan.core.files.output import require_writable, write_text
    from layerplan.reports.mapping import arrivals as view
    from layerplan.reports.terminal import print_table
    from layerplan.strategies.mapping.arrivals import simulate

    problem = load_as("mapping", mapping)
    require_writable([output, report], problem.sources)
    settings = options.given(arrivals=arrivals, run_time=run_time, deadline=deadline, solve_time=solve_time, seed=seed)
    for key, text in ("loads", loads), ("policies", policies):
        if text:
            settings[key] = text.replace(",", " ").split()
    # The progress line is redrawn only between trials, since a spinner's thread would add to the measured solve time.
    with Live(console=Console(stderr=True, quiet=not sys.stderr.isatty()), auto_refresh=False, transient=True) as line:
        simulation = simulate(
            problem, lambda done, total: line.update(f"trial {done + 1} of {total}", refresh=True), **settings
        )

    def print_summary() -> None:
        print(view.summary(problem, simulation))
        print_table(view.table(simulation))

    save_and_print(
        simulation,
        output=output,
        report=report,
        as_json=as_json,
        write_report=lambda path: write_text(path, view.page(problem, simulation)),
        print_summary=print_summary,
    )


COMMANDS = [map, fuse, simulate]
