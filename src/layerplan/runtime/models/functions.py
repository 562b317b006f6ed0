"""A model's local functions, replaced by their bodies, so that every operator can be seen and cut at."""

from collections.abc import Iterable, Iterator
from typing import Any

from layerplan.core.errors import InputError


def inlined(model: Any) -> Any:
    """Return the model with each call of a local function replaced by that function's nodes."""
    from onnx import helper

    # The inliner skips a function whose opset version differs from the model's. So each gets the model's version, which
    # is safe, since ONNX demands that its operators mean the same in both.
    versions = {opset.domain: opset.version for opset in model.opset_import}
    for opset in (opset for function in model.functions for opset in function.opset_import):
        if opset.domain not in versions:
            model.opset_import.append(helper.make_opsetid(opset.domain, opset.version))
        opset.version = versions.setdefault(opset.domain, opset.version)
    while model.functions:
        count = len(model.functions)
        model = _outermost_inlined(model)
        if len(model.functions) == count:
            raise InputError("its local functions cannot be inlined; export it without them")
    return model


def _outermost_inlined(model: Any) -> Any:
    """Inline the functions that no other calls. The inliner drops default attributes, so each call gets them first."""
    from onnx import inliner

    defaults = {(each.domain, each.name, each.overload): each.attribute_proto for each in model.functions}
    for node in _all_nodes(model.graph.node):
        given = {attribute.name for attribute in node.attribute}
        own = defaults.get((node.domain, node.op_type, node.overload), ())
        node.attribute.extend(attribute for attribute in own if attribute.name not in given)
    names = {(each.domain, each.name) for each in model.functions}
    called = {(node.domain, node.op_type) for each in model.functions for node in _all_nodes(each.node)}
    try:
        return inliner.inline_selected_functions(model, sorted(names - called or names))
    except Exception as error:  # its C++ code raises several types
        raise InputError(f"its local functions are damaged ({' '.join(str(error).split())}); export it again") from None


def _all_nodes(nodes: Iterable[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g.node)
