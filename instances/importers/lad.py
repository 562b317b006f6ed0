"""The importer of the LAD format for subgraph isomorphism, which makes a mapping problem of two graphs."""

from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.text import read_text


def read(paths: list[Path]) -> Document:
    """Read the pattern graph and then the target graph, as the task and the accelerator of a mapping problem."""
    if len(paths) != 2:
        raise InputError(f"lad takes two files, the pattern and then the target, not {len(paths)}")
    (nodes, edges), (elements, links) = map(_read_graph, paths)
    return {
        "accelerator": {
            "elements": [{"name": f"p{element}"} for element in range(elements)],
            "links": [[f"p{one}", f"p{other}"] for one, other in links],
        },
        "task": {
            "name": paths[0].stem,
            "nodes": [{"name": f"n{node}"} for node in range(nodes)],
            "edges": [{"from": f"n{one}", "to": f"n{other}"} for one, other in edges],
        },
    }


def _read_graph(path: Path) -> tuple[int, list[tuple[int, int]]]:
    """Return the number of vertices and the undirected edges.

    The file holds a vertex count, then a line of `degree neighbours...` for each vertex.
    """
    with naming(path):
        rows = [(line, text.split()) for line, text in enumerate(read_text(path).splitlines(), 1) if text.strip()]
        count, *extra = _numbers(*rows[0])
        edges = set()
        if extra or count != len(rows) - 1 or not count:
            raise InputError(
                f"line {rows[0][0]}: expected the number of vertices alone, and as many lines after it; "
                f"found {quoted(' '.join(rows[0][1]))} and {len(rows) - 1} lines"
            )
        for vertex, (line, words) in enumerate(rows[1:]):
            degree, *neighbours = _numbers(line, words)
            if degree != len(neighbours):
                raise InputError(f"line {line}: the degree is {degree}, but {len(neighbours)} neighbours follow")
            if neighbours and max(neighbours) >= count:
                raise InputError(f"line {line}: there is no vertex {max(neighbours)}; they run from 0 to {count - 1}")
            edges |= {(min(vertex, other), max(vertex, other)) for other in neighbours}
    return count, sorted(edges)


def _numbers(line: int, words: list[str]) -> list[int]:
    """Parse the words of a line as whole numbers of up to nine digits, or raise an error that names the line."""
    for word in words:
        if not (word.isdecimal() and len(word) < 10):
            raise InputError(f"line {line}: {quoted(word)} is not a count or a vertex; write a whole number from 0")
    return list(map(int, words))
