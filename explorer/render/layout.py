"""Places boxes and routes edges with the Graphviz that pygraphviz bundles.

Graphviz is given sizes only, never a name or a label, so no text needs escaping for it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Point = tuple[float, float]
POINTS_PER_INCH = 72


@dataclass(frozen=True)
class Route:
    curve: list[Point]  # a start, then three points for each cubic Bézier segment
    tip: Point  # of the arrow, which begins where the curve ends


@dataclass(frozen=True)
class Layout:
    """Coordinates from the top left corner."""

    size: Point
    centres: list[Point]
    routes: list[Route]


def lay_out(sizes: Sequence[Point], edges: Iterable[tuple[int, int]]) -> Layout:
    import pygraphviz  # loads thirty shared libraries, which only a picture needs

    graph = pygraphviz.AGraph(directed=True, nodesep="0.2", ranksep="0.35")
    graph.node_attr.update(shape="box", label="", fixedsize="true")
    graph.edge_attr.update(arrowsize="0.7")
    for index, (width, height) in enumerate(sizes):
        graph.add_node(index, width=width / POINTS_PER_INCH, height=height / POINTS_PER_INCH)
    graph.add_edges_from(edges)
    graph.layout("dot")
    _, _, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.removeprefix("e,").split(","))
        return x, top - y

    splines = [[point(text) for text in edge.attr["pos"].split()] for edge in graph.edges()]
    return Layout(
        (right, top),
        [point(graph.get_node(index).attr["pos"]) for index in range(len(sizes))],
        [Route(curve, tip) for tip, *curve in splines],
    )
