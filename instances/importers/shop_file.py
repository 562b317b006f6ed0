"""The parts of a shop benchmark's file: any title, the counts of jobs and machines, and the lines that follow them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.fields import NUMBER
from layerplan.instances.importers.numbers import NumberReader

LAYOUT = "the numbers start with a line `jobs machines`, are separated by spaces, and every count is at least 1"
"""What a message says about the form of the file."""
REMARK = re.compile(r"#.*")
TIMES_LABEL = re.compile(r"(?im)^[ \t]*(processing )?times[ \t]*:?[ \t]*$")
"""The line with which Taillard's files announce their table of times."""
MACHINES_LABEL = re.compile(r"(?im)^[ \t]*machines[ \t]*:?[ \t]*$")
"""The line with which Taillard's job shops announce their table of machines."""


@dataclass(frozen=True)
class ShopFile:
    """A shop's file, with its counts read and its remarks removed."""

    jobs: int
    machines: int
    numbers: NumberReader
    """The numbers that follow the counts."""
    body: str
    """The text of those numbers. It keeps the file's line numbers."""
    is_taillards: bool
    """Whether the file has the labels of Taillard's layouts."""

    def rows(self) -> Iterator[list[str]]:
        """Yield the words of each line after the counts that starts with a number."""
        return (words for line in self.body.splitlines() if (words := line.split()) and NUMBER.fullmatch(words[0]))

    def require_end(self, form: str) -> None:
        """Raise `InputError` if more numbers follow those that were read. A footer of text is allowed."""
        if self.numbers.more_follow():
            line = self.numbers.line
            raise InputError(f"line {line}: numbers follow the last job; check the counts, and that it is a {form}")
        for line, text in enumerate(self.body.splitlines(), 1):
            if line > self.numbers.line and len(text.split()) > 1 and _starts_with_counts(text):
                raise InputError(f"line {line}: a second instance starts here; save each in a file of its own")


def split_shop_file(text: str) -> ShopFile:
    """Find the counts below any title. What follows them on their line, such as a seed, is ignored."""
    lines = REMARK.sub("", "\n".join(text.splitlines())).split("\n")
    header = next((index for index, line in enumerate(lines) if _starts_with_counts(line)), None)
    if header is None:
        raise InputError(f"has no counts of jobs and machines; {LAYOUT}")
    counts = " ".join(lines[header].split()[:2])
    # Blank lines stand in for the title and the line of counts, so that messages give the file's own line numbers.
    body, num_labels = TIMES_LABEL.subn("", "\n" * header + "\n".join(["", *lines[header + 1 :]]))
    body = MACHINES_LABEL.sub("", body)
    numbers = NumberReader("\n" * header + counts + body[header:], LAYOUT)
    jobs = numbers.count("jobs")
    machines = numbers.count("machines")
    limits.require_at_most(jobs, limits.TASKS, "jobs")
    limits.require_at_most(machines, limits.DEVICES, "machines")
    # The counts may be on two lines, and neither belongs to the body.
    body = "\n" * numbers.line + "".join(body.split("\n", numbers.line)[numbers.line :])
    return ShopFile(jobs, machines, numbers, body, is_taillards=num_labels > 0)


def _starts_with_counts(line: str) -> bool:
    """Whether a line starts with two numbers, or is a single one."""
    words = line.split(maxsplit=2)[:2]
    return bool(words) and all(map(NUMBER.fullmatch, words))
