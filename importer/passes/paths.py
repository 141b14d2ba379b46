"""Nodes by their paths, which is how reports, `--keep-fp32` and plans name them."""

from collections.abc import Iterator

import onnx_ir as ir


def walk(graph: ir.Graph, prefix: str = "") -> Iterator[tuple[str, ir.Node]]:
    """Every node in running order, those of subgraphs too, with the path that the walker gives it."""
    for node in graph:
        path = f"{prefix}{node.name}"
        for name, attribute in node.attributes.items():
            if attribute.type == ir.AttributeType.GRAPH:
                yield from walk(attribute.value, f"{path}/{name}/")
        yield path, node


def aliases(path: str, node: ir.Node) -> list[str]:
    """Its own path, and those of the nodes that a pass replaced by it."""
    prefix = path.removesuffix(node.name or "")
    return [path, *(prefix + name for name in node.meta.get("replaces", ()))]


def make_unique(graph: ir.Graph) -> None:
    """Number the nodes that repeat a name. ONNX asks for unique names, and not every exporter gives them."""
    for each in (graph, *graph.subgraphs()):
        taken, seen = {node.name for node in each}, set()
        for index, node in enumerate(each):
            if node.name in seen:
                node.meta["replaces"] = [node.name]
                while node.name in taken:
                    node.name = f"{node.name}_{index}"
                taken.add(node.name)
            seen.add(node.name)
