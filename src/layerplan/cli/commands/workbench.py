"""The commands for experiments: `layerplan generate` makes problems, and `compare` runs several solvers."""

import argparse
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changes_in


def generate(context: typer.Context, kind: Annotated[str | None, typer.Argument(metavar="KIND")] = None) -> None:
    """Make seeded instances, to compare solvers on."""
    from layerplan.api.generating import each_instance, generator_of
    from layerplan.api.kinds import KINDS
    from layerplan.cli.progress import count_bar
    from layerplan.reports.parts import counted

    if kind is None or kind.startswith("-"):
        kinds = ", ".join(name for name, record in KINDS.items() if record.generator_module)
        print(f"Usage: layerplan generate KIND -o DIR [OPTIONS]\n\nKIND: {kinds}. Add --help after it for its options.")
        raise typer.Exit(0 if kind == "--help" else 2)
    settings = vars(_parser(kind, generator_of(kind).GeneratorParameters.model_fields).parse_args(context.args))
    for key, values in settings.items():
        if isinstance(values, list):
            settings[key] = [value for listed in values for value in listed.split(",")]
    with count_bar("instances") as progress:
        for done, (_, _, total) in enumerate(each_instance(kind, **settings), 1):
            progress(done, total)
    print(f"wrote {counted(total, 'instance')} to {settings['folder']}")


def _parser(kind: str, fields: dict[str, Any]) -> argparse.ArgumentParser:
    """Build the parser of `generate`'s options, which are the `fields` of the kind's generator parameters."""
    parser = argparse.ArgumentParser(
        f"layerplan generate {kind}",
        description="Several values of an option, as in 4,8,16, make a sweep over all combinations.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("-o", "--output", dest="folder", type=Path, required=True, metavar="DIR")
    parser.add_argument("--count", metavar="N", help="Instances for each combination. [default: 1]")
    parser.add_argument("--seed", metavar="N", help="The same seed gives the same files. [default: 0]")
    for name, field in fields.items():
        flag = f"--{name.replace('_', '-')}"
        text = f"{field.description} [default: {field.default}]".replace("%", "%%")
        if field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            parser.add_argument(flag, action="extend", nargs="+", metavar="VALUE", help=text)
    return parser


def compare(
    files: Annotated[list[Path], typer.Argument(metavar="FILES...", help="Problems of one kind, or folders of them.")],
    solvers: Annotated[
        list[str],
        typer.Option(metavar="A,B", help="The solvers to compare, as in highs,grasp:preset=published,mine.py:solve."),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to. Runs already there are kept.")
    ],
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The first seed.")] = 0,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many seeds each solver gets.")] = 1,
    objective: options.Objective = None,
    per_job: options.PerJob = False,
    changes: options.Changes = None,
    target: Annotated[float, typer.Option(metavar="PERCENT", help="How near the best answer is good enough.")] = 1.0,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
) -> None:
    """Run solvers side by side, and write index.html and runs.csv.

    An interrupted study resumes when it is run again.
    """
    from layerplan.cli.progress import count_bar
    from layerplan.reports.study import tables
    from layerplan.reports.terminal import print_table

    settings: dict[str, Any] = options.given(
        time_limit=time_limit, iterations=iterations, workers=workers, objective=objective, cluster=cluster
    )
    settings |= options.given(per_job=per_job or None)
    settings |= {"seed": seed, "seeds": seeds, "target": target, "changes": changes_in(changes)}
    try:
        with count_bar("runs") as progress:
            study = layerplan.compare(files, ",".join(solvers), output, on_progress=progress, **settings)
    except KeyboardInterrupt:
        print("Stopped. Finished runs are kept, and the same command resumes the study.", file=sys.stderr)
        raise
    print(tables.verdict(study))
    print_table(tables.summary(study))
    print(f"\nwrote {output / 'index.html'} and {output / 'runs.csv'}")


COMMANDS = [generate, compare]
# `generate` parses its own options, including --help, since they depend on the kind.
SETTINGS = {generate: {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}}
