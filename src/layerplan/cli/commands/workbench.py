"""`layerplan generate`."""

import argparse
from pathlib import Path
from typing import Annotated, Any

import typer

import layerplan


def generate(context: typer.Context, kind: Annotated[str | None, typer.Argument(metavar="KIND")] = None) -> None:
    """Make seeded instances, to compare solvers on."""
    from layerplan.api.generating import generator_of
    from layerplan.api.kinds import KINDS

    if kind is None or kind.startswith("-"):
        kinds = ", ".join(name for name, record in KINDS.items() if record.generator_module)
        print(f"Usage: layerplan generate KIND -o DIR [OPTIONS]\n\nKIND: {kinds}. Add --help after it for its options.")
        raise typer.Exit(0 if kind == "--help" else 2)
    settings = vars(_parser(kind, generator_of(kind).Recipe.model_fields).parse_args(context.args))
    for key, values in settings.items():
        if isinstance(values, list):
            settings[key] = [value for listed in values for value in listed.split(",")]
    problems = layerplan.generate(kind, **settings)
    print(f"wrote {len(problems)} instance{'s' * (len(problems) > 1)} to {settings['folder']}")


def _parser(kind: str, fields: dict[str, Any]) -> argparse.ArgumentParser:
    """The options are the fields of the kind's recipe, which are not known until the kind is."""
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
        flag, text = f"--{name.replace('_', '-')}", f"{field.description} [default: {field.default}]".replace("%", "%%")
        if field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            parser.add_argument(flag, action="extend", nargs="+", metavar="VALUE", help=text)
    return parser


COMMANDS = [generate]
SETTINGS = {generate: {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}}
