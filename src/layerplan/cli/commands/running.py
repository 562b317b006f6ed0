"""The commands that measure, cut and execute ONNX models: `layerplan profile`, `split` and `run`.

A block is a run of a model's operators, which becomes one layer of a workload. A segment is a run of layers that one
device executes as a unit. A ladder lists choices of the tasks' models from the lightest up, and a level is one of them.
"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changed
from layerplan.cli.output import save_and_print
from layerplan.core.errors import InputError, quoted
from layerplan.core.files.extensions import PROBLEM

Blocks = Annotated[int | None, Option(metavar="N", help="Blocks to cut each model into.  [default: 8, or as needed]")]
Shapes = Annotated[
    list[str] | None,
    Option(metavar="INPUT=1x3x224x224", help="A free input's shape, or a named dimension's size. Repeat for more."),
]
Devices = Annotated[
    list[str] | None,
    Option(metavar="NAME=KIND", help="A device, such as big=cpu:4-7 or gpu=tensorrt:0,fp16. Repeat for more."),
]
Inputs = Annotated[
    list[str] | None,
    Option(metavar="[TASK=]DIR", help="A folder of real inputs, as .npy or .npz files. Repeat for more tasks."),
]
Level = Annotated[int | None, Option(metavar="N", help="Take this level of a ladder; 0 is the lightest.")]


def profile(
    models: Annotated[list[str], Argument(metavar="[NAME=]MODEL.onnx[@RATE]... | PIPELINE.yaml", show_default=False)],
    device: Devices = None,
    blocks: Blocks = None,
    shape: Shapes = None,
    inputs: Inputs = None,
    weight: Annotated[list[str] | None, Option(metavar="TASK=N", help="A task's weight. Repeat for more.")] = None,
    deadline: Annotated[list[str] | None, Option(metavar="TASK=MS", help="A task's deadline. Repeat for more.")] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Runs to time.  [default: 300, or 30 s]")] = None,
    quantile: Annotated[
        float | None, Option(metavar="Q", help="The quantile of a model's run times to use.  [default: 0.99]")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="FACTOR", help="The safety factor that multiplies the quantile.  [default: 1.5]")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The file to write. Its extension chooses YAML or JSON."),
    ] = None,
) -> None:
    """Measure layer times on this machine, and write a workload.

    RATE is in Hz. A selection file in place of a model gives a task with variants. With no --device, the machine's
    own are detected. With no -o, the workload goes to standard output. A model whose time depends on its data, such
    as a detector with suppression, needs --inputs.

    A workload file whose tasks list `steps` keeps all its other keys. The Python files that it names are run.
    """
    from layerplan.cli.progress import share_bar
    from layerplan.core.files.problems import problem_text
    from layerplan.reports.runtime.tables import profile_table
    from layerplan.reports.terminal import print_table

    with share_bar("profiling") as progress:
        problem = layerplan.profile(
            models,
            output,
            devices=_pairs("--device", device, "a=cpu:0", name_optional=True),
            shapes=_pairs("--shape", shape, "input=1x3x224x224"),
            inputs=_folders(inputs),
            weights=_pairs("--weight", weight, "detector=20"),
            deadlines=_pairs("--deadline", deadline, "detector=25"),
            on_progress=progress,
            **options.given(blocks=blocks, runs=runs, quantile=quantile, margin=margin),
        )
    if output:
        print(f"wrote {output}; next, `layerplan {'plan' if isinstance(problem, layerplan.Plan) else 'schedule'}` it")
        print_table(profile_table(problem))
    else:
        sys.stdout.buffer.write(problem_text(problem).encode())
    for note in (problem.origin or {}).get("notes", ()):
        print(f"note: {note}", file=sys.stderr)


def split(
    source: Annotated[Path, Argument(metavar="MODEL.onnx | WORKLOAD", show_default=False)],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write to.")],
    result: Annotated[Path | None, Argument(metavar="[RESULT]", show_default=False)] = None,
    blocks: Blocks = None,
    shape: Shapes = None,
    inputs: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of real inputs on which to balance the blocks' times.")
    ] = None,
    level: Level = None,
    changes: options.Changes = None,
) -> None:
    """Cut models into ONNX files, by a schedule or into even blocks.

    A WORKLOAD and its RESULT give a file for each segment of the schedule. A MODEL gives a file for each block, and a
    script that times them with trtexec, for `layerplan import`.
    """
    from layerplan.reports.parts import counted

    if result:
        if blocks is not None or shape or inputs:
            raise InputError("a schedule's blocks are those of its workload; leave out --blocks, --shape and --inputs")
        problem: Any = changed(layerplan.load(source), changes)  # `split` refuses the kinds that have no schedule
        segments = layerplan.split(problem, result, output, level=level)
        print(f"wrote {counted(len(segments), 'segment')} to {output}, which segments.json lists")
    elif source.suffix.lower() in PROBLEM.extensions or level is not None or changes:
        raise InputError(f"{source}: give the schedule too, as in `layerplan split WORKLOAD RESULT -o DIR`")
    else:
        shapes = _pairs("--shape", shape, "input=1x3x224x224")
        notes: list[str] = []
        index = layerplan.split_model(source, output, blocks=blocks, shapes=shapes, inputs=inputs, on_note=notes.append)
        print(f"wrote {counted(len(index.blocks), 'block')} to {output}")
        if not any("time.sh" in note for note in notes):  # such a note says why the script cannot time this model
            print("next, run its time.sh on the board, and `layerplan import trtexec` the folder")
        for note in notes:
            print(f"note: {note}", file=sys.stderr)


def run(
    workload: Annotated[Path, Argument(metavar="WORKLOAD", help="The workload file that `layerplan profile` wrote.")],
    result: Annotated[
        Path | None, Argument(metavar="[RESULT]", help="The workload's schedule or plan.", show_default=False)
    ] = None,
    duration: Annotated[float, Option(metavar="SECONDS", help="How long to release jobs for.")] = 10.0,
    policy: Annotated[
        str, Option(metavar="NAME", help="How to dispatch jobs: plan, priority, or the baseline, threads.")
    ] = "plan",
    pack: Annotated[bool, Option("--pack", help="Under priority, run jobs together where that is faster.")] = False,
    govern: Annotated[
        bool, Option("--govern", help="Move along the ladder as the machine's headroom changes.")
    ] = False,
    power_budget: Annotated[
        float | None, Option(metavar="WATTS", help="The power limit for --govern, which needs a power sensor.")
    ] = None,
    level: Level = None,
    changes: options.Changes = None,
    device: Devices = None,
    inputs: Inputs = None,
    seed: Annotated[int, Option(metavar="N", help="The random seed for the sporadic tasks' arrivals.")] = 0,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Run a schedule on ONNX Runtime, and measure its responses.

    With no --inputs, tasks run on what they were profiled on. The Python files named in `steps` are run.
    Ctrl-C stops it and keeps the measurements. Misses exit with 0, and a block or function that fails with 1.
    """
    from layerplan.cli.progress import share_bar
    from layerplan.core.files.output import require_writable
    from layerplan.runtime.execution.timed_run import require_duration, run_for

    require_duration(duration)
    problem: Any = changed(layerplan.load(workload), changes)  # the executor refuses the kinds that it cannot run
    setup = options.given(policy=policy, pack=pack, govern=govern, power_budget=power_budget, level=level)
    devices = _pairs("--device", device, "a=cpu:0")
    executor = layerplan.Executor(problem, result, inputs=_folders(inputs), devices=devices, **setup)
    require_writable([output, report], [*problem.sources, *executor.files, *filter(None, [result])])
    warnings = list(executor.notes)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    with share_bar("running") as progress:
        measured = run_for(executor, duration, seed, progress)

    def print_summary() -> None:
        from layerplan.reports.runtime.terminal import print_run

        print_run(measured, measured.notes[len(warnings) :])  # the first notes were printed above, as warnings

    save_and_print(
        measured,
        output=output,
        report=report,
        as_json=as_json,
        write_report=lambda path: layerplan.report_run(measured, path, f"Run of {workload.name}"),
        print_summary=print_summary,
    )
    raise typer.Exit(1 if measured.errors else 0)


def _folders(given: list[str] | None) -> str | dict[str, str] | None:
    """Parse the `--inputs` options into one folder for all tasks, or a folder for each task."""
    if given and len(given) == 1 and ("=" not in given[0] or Path(given[0]).is_dir()):
        return given[0]
    return _pairs("--inputs", given, "detector=frames") or None


def _pairs(option: str, given: list[str] | None, example: str, name_optional: bool = False) -> dict[str, str]:
    """Parse the NAME=VALUE texts of a repeated option. With `name_optional`, `cpu:0` stands for `cpu0=cpu:0`."""
    from layerplan.runtime.provider_options import split_options

    pairs = {}
    for text in given or ():
        # What follows the comma in `gpu=tensorrt:0,fp16` may have equals signs of its own, so it is set aside.
        pair, provider_options = split_options(text) if option == "--device" else (text, [])
        name, equals, value = (part.strip() for part in pair.rpartition("="))
        if not equals and not name_optional:
            raise InputError(f"{option}: {quoted(text)} has no name; write it as in {option} {example}")
        if not equals:
            name = value.replace(":", "")
        if name in pairs:
            raise InputError(f"{option}: {quoted(name)} is given twice; keep one")
        pairs[name] = ",".join([value, *provider_options])
    return pairs


COMMANDS = [profile, split, run]
