"""Tables as CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re

from layerplan.core.fields import FORMULA_STARTS
from layerplan.reports.parts import Cell, Table, shown

LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "–": "--"}
    | {"\n": " ", "“": "``", "”": "''"}
)


def spreadsheet_text(cell: Cell) -> Cell:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


def _all_rows(table: Table) -> list[list[Cell]]:
    return [list(table.columns), *table.rows]


def as_csv(table: Table) -> str:
    """The table as CSV with a header, and numbers at full precision."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in _all_rows(table))
    return text.getvalue()


def as_markdown(table: Table) -> str:
    """The table as Markdown, between its title in bold and its caption."""

    def escaped(cell: Cell) -> str:
        return re.sub(r"([\\`*_|<>\[\]&~$])", r"\\\1", " ".join(shown(cell).split()))

    header, *rows = [f"| {' | '.join(map(escaped, row))} |" for row in _all_rows(table)]
    caption = [escaped(table.caption), ""] if table.caption else []
    rule = "|---" + "|--:" * (len(table.columns) - 1) + "|"
    return "\n".join([f"**{escaped(table.title)}**", "", header, rule, *rows, "", *caption])


def as_latex(table: Table) -> str:
    """The table as a LaTeX float, for the booktabs package."""
    header, *rows = [
        " & ".join(shown(cell).translate(LATEX_ESCAPES) for cell in row) + r" \\" for row in _all_rows(table)
    ]
    caption = ". ".join(filter(None, [table.title, table.caption])).translate(LATEX_ESCAPES)
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    opening += [rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", r"\toprule"]
    return "\n".join([*opening, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
