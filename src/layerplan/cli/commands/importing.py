"""The command `layerplan import`, which reads layer times from profiles, and problems from public benchmarks."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from layerplan.cli.options import given
from layerplan.core.errors import InputError
from layerplan.core.files.extensions import PROBLEM, Content, require_extension

if TYPE_CHECKING:
    from layerplan.runtime.importers.table import LayerTable

TABLE_OR_WORKLOAD = Content("a layer table or a workload", (".csv", *PROBLEM.extensions))


def import_(
    form: Annotated[str, Argument(metavar="FORMAT")],
    files: Annotated[list[str] | None, Argument(metavar="FILES")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Where to save it.  [default: standard output]")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="X", help="The safety factor that multiplies mean times.  [default: 1.3]")
    ] = None,
    unit: Annotated[str | None, Option(metavar="s|ms|us", help="The table's unit.  [default: ms]")] = None,
    fallback: Annotated[
        str | None, Option(metavar="DEVICE", help="The device that ran the operators that an accelerator could not.")
    ] = None,
    assume_dla: Annotated[
        bool, Option("--assume-dla", help="Take subgraphs for the DLA's work where no log shows it.")
    ] = False,
    rate: Annotated[str | None, Option(metavar="HZ", help="Write a workload of one task at this rate.")] = None,
    period: Annotated[str | None, Option(metavar="TIME", help="Write a workload of one task with this period.")] = None,
    deadline: Annotated[str | None, Option(metavar="TIME", help="The deadline of the workload's task.")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The name of the workload's task.")] = None,
) -> None:
    """Read a profiler's output, or a public benchmark.

    A profile becomes a layer table, and a benchmark becomes a problem. FORMAT and FILES are one of:

    \b
    trtexec      DEVICE=FILE...  The JSON of --exportProfile, or a log with --dumpProfile
    trtexec      DIR             A folder from `layerplan split`, after its time.sh has run
    onnxruntime  DEVICE=FILE...  The trace of a session with enable_profiling
    tflite       DEVICE=FILE...  The output of benchmark_model --enable_op_profiling=true
    openvino     DEVICE=FILE...  The CSV of benchmark_app -report_type detailed_counters
    mmkp         FILE            One of Khan's knapsack instances, as a selection
    lad          PATTERN TARGET  Two graphs in LAD format, as a mapping
    fjsp         FILE            A flexible job shop, as a workload
    jobshop      FILE            A job shop, as a workload
    flowshop     FILE            A flow shop, as a workload
    """
    from layerplan.core.files.output import require_writable, write_text
    from layerplan.core.files.problems import problem_text
    from layerplan.runtime.importers.formats import BENCHMARKS, import_files

    require_extension(output, PROBLEM if form in BENCHMARKS else TABLE_OR_WORKLOAD)
    task = given(rate=rate, period=period, deadline=deadline, name=name)
    options = given(margin=margin, unit=unit, fallback=fallback, assume_dla=assume_dla or None)
    options |= task if form in BENCHMARKS else {}  # a benchmark takes none of these, so `import_files` refuses them
    imported = import_files(form, files or [], **options)
    require_writable([output], imported.sources)
    if form in BENCHMARKS:
        is_yaml = output is not None and output.suffix.lower() in (".yaml", ".yml")
        text = problem_text(imported, ".yaml" if is_yaml else ".json")
    else:
        text = _as_file(imported, task, output)
    if output:
        write_text(output, text)
        print(f"wrote {output}")
    else:
        sys.stdout.buffer.write(text.encode())  # our files are UTF-8, whatever the locale
        sys.stdout.flush()
    # Remarks go to standard error where the imported text itself may have gone to standard output.
    remarks = sys.stdout if output and output.is_file() else sys.stderr
    if form not in BENCHMARKS:
        from layerplan.reports.importing import print_import

        print_import(imported, remarks)
    elif note := (imported.origin or {}).get("note"):
        print(f"note: {note}", file=remarks)


def _as_file(table: "LayerTable", task: dict[str, str], output: Path | None) -> str:
    """Return the text to write: the layer table as CSV, or a workload if `task` or the file's name asks for one.

    `task` holds whichever of --rate, --period, --deadline and --name were given.
    """
    from layerplan.core.files.problems import problem_text

    suffix = output.suffix.lower() if output else ""
    if not task and suffix not in (".yaml", ".yml", ".json"):
        return table.to_csv()
    if suffix == ".csv":
        raise InputError(f"{output}: a layer table has no --{next(iter(task))}; for a workload, write X.yaml or X.json")
    if ("rate" in task) == ("period" in task):
        raise InputError("a workload needs one of --rate and --period; for the layer table alone, write X.csv")
    if table.folder:  # the times are of a folder from `layerplan split`, which becomes the task's model
        start = output.parent if output else Path()
        task = task | {"model": os.path.relpath(table.folder.resolve(), start.resolve())}
    return problem_text(table.workload(**task), suffix)


import_.__name__ = "import"  # Typer names a command after its function, and `def import` is not allowed
COMMANDS = [import_]
