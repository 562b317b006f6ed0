"""A JSON reader that refuses duplicate keys, and explains the usual mistakes."""

import re

import jiter

from layerplan.core.errors import InputError

FAULT = re.compile(r"(?P<cause>.*) at line (?P<line>\d+) column (?P<column>\d+)", re.DOTALL)
CAUSES = {
    "trailing comma": "JSON allows no comma after the last item; remove it",
    "recursion limit exceeded": "it is nested too deeply",
}
"""Our wording for some of the parser's messages."""


def parse_json(text: str) -> object:
    """Return the value that JSON text holds, or raise `InputError` with the line and column of its mistake."""
    data = text.encode()
    try:
        return jiter.from_json(data, catch_duplicate_keys=True)
    except ValueError as error:
        fault = FAULT.fullmatch(str(error))
    assert fault
    line = int(fault["line"])
    cause = fault["cause"]
    up_to_fault = data.split(b"\n", line)[line - 1][: int(fault["column"])].decode(errors="replace")
    if cause.startswith("Detected duplicate"):
        cause = f"{cause.removeprefix('Detected ')}; keep one"
    elif re.match(r"\s*(---|\w+:)", text):
        cause = "this looks like YAML, not JSON; rename the file to end in .yaml"
    elif up_to_fault.endswith(("/", "#")):
        cause = "JSON allows no comments; remove this one"
    else:
        cause = CAUSES.get(cause, f"not valid JSON: {cause}")
    raise InputError(f"line {line}, column {len(up_to_fault)}: {cause}")
