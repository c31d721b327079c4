"""Pictures of graphs, through Graphviz."""

import io
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import combinations, count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..base import _native, import_extra, replacing
from ..encoding.codec import graph_of, stages_of, unmerged_graph
from ..graph import Branch, FullyConnectedGraph, Graph, Node, NodesSequence, Tree
from ..models import Model
from ..scripts.protocol import has_part
from .readable import readable

_MOST_LEAVES = {"svg": 1000, "png": 1000, "dot": 1000, "gif": 200}  # By format.
_TEXT_COLOUR = "#dbeafe"
_PART_COLOUR = "#fde68a"
_BYTES_COLOUR = "#e5e7eb"
_LINE_COLOUR = "#6b7280"
_GRAPH_LOOK = {"rankdir": "LR", "compound": "true", "nodesep": "0.12", "ranksep": "0.25", "color": _LINE_COLOUR}
_LEAF_LOOK = {"shape": "box", "style": "filled,rounded", "penwidth": "0", "width": "0.45", "height": "0.45"}
_LEAF_LOOK |= {"fontname": "Noto Sans", "fontsize": "16"}
_ARROW_LOOK = {"arrowsize": "0.5", "color": _LINE_COLOUR}


class _Drawn(NamedTuple):
    """The names that Graphviz knows a vertex by."""

    first_leaf: str
    last_leaf: str
    frame: str | None


def draw(text: str, model: Model, path: Path) -> None:
    format = format_of(path)
    _check_size(len(text) // 20, format)  # Refuse a book before its graph is built.
    with replacing(path) as file:
        if format == "gif":
            first = unmerged_graph(text, model)
            _check_size(first.node_count(), format)
            file.write(_animation(stages_of(first, model), model))
        else:
            file.write(_picture(graph_of(text, model), format, model))


def in_a_notebook(graph: Graph) -> str | None:
    """Without Graphviz, or for a very large graph, the notebook prints its repr."""
    try:
        return _picture(graph, "svg").decode()
    except (ImportError, OSError, ValueError):
        return None


def format_of(path: Path) -> str:
    name = path.suffix.lower().removeprefix(".")
    if name not in _MOST_LEAVES:
        raise ValueError(f"{path} must end in one of .svg, .png, .dot, .gif.")
    return name


def _check_size(leaves: int, format: str) -> None:
    most = _MOST_LEAVES[format]
    if leaves > most:
        raise ValueError(f"A {format} picture shows at most {most} leaves, and this has more. Draw a shorter text.")


def _picture(graph: Graph, format: str, model: Model | None = None) -> bytes:
    _check_size(graph.node_count(), format)
    graphviz = import_extra("graphviz", "draw")
    dot = graphviz.Digraph(graph_attr=_GRAPH_LOOK, node_attr=_LEAF_LOOK, edge_attr=_ARROW_LOOK)
    numbers = count()

    def add(vertex: Graph, parent: Any) -> _Drawn:
        """A branch is a frame around its children, but the whole graph has none."""
        name = str(next(numbers))
        if isinstance(vertex, Node):
            # Graphviz reads backslashes, angle brackets and HTML entities in a label.
            label = graphviz.escape(_label_of(vertex, model).replace("&", "&amp;"))
            colour = _TEXT_COLOUR if _native.is_utf8(vertex) else _BYTES_COLOUR
            parent.node(name, label, fillcolor=_PART_COLOUR if has_part(vertex) else colour)
            return _Drawn(name, name, None)
        assert isinstance(vertex, Branch)
        frame = None if vertex is graph else f"cluster{name}"
        with parent.subgraph(name=frame) as inside:
            inside.attr(style="rounded,dashed" if isinstance(vertex, FullyConnectedGraph) else "rounded", margin="6")
            if isinstance(vertex, Tree):  # Graphviz stacks what has one rank from the bottom up.
                children = [add(child, inside) for child in reversed(vertex.nodes)]
                children.reverse()
            else:
                children = [add(child, inside) for child in vertex.nodes]
        links, look = _links(vertex, children)
        for tail, head in links:
            dot.edge(tail.last_leaf, head.first_leaf, ltail=tail.frame, lhead=head.frame, **look)
        return _Drawn(children[0].first_leaf, children[-1].last_leaf, frame)

    if graph.node_count():
        add(graph, dot)
    if format == "dot":
        return str(dot.source).encode()
    try:
        return bytes(dot.pipe(format, quiet=True))
    except graphviz.ExecutableNotFound:
        advice = "Install your system's package graphviz, or write .dot"
        raise OSError(f"Drawing needs Graphviz's `dot` program, which pip does not install. {advice}.") from None
    except graphviz.CalledProcessError as error:
        raise OSError(f"Graphviz failed: {error.stderr.decode(errors='replace').strip()}") from None


def _animation(graphs: Iterator[Graph], model: Model) -> bytes:
    """Return a GIF with a frame for each graph."""
    images = import_extra("PIL.Image", "draw")
    drawn = [images.open(io.BytesIO(_picture(graph, "png", model))) for graph in graphs]
    width = max(image.width for image in drawn)
    height = max(image.height for image in drawn)
    frames = []
    for image in drawn:
        frames.append(images.new("RGB", (width, height), "white"))
        frames[-1].paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    durations = [700] * len(frames)  # In milliseconds.
    durations[-1] *= 3
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def _links(branch: Branch, children: list[_Drawn]) -> tuple[Iterable[tuple[_Drawn, _Drawn]], dict[str, str]]:
    """Return the pairs to join, and their look. Unconnected graphs are joined invisibly, to keep their order."""
    if isinstance(branch, Tree):
        root, *others = children
        return [(root, child) for child in reversed(others)], {}
    if isinstance(branch, FullyConnectedGraph):
        return combinations(children, 2), {"dir": "none", "color": "#d97706"}
    look = {} if isinstance(branch, NodesSequence) else {"style": "invis"}
    return pairwise(children), look


def _label_of(leaf: Node, model: Model | None) -> str:
    text = readable(leaf, model).replace(" ", "␣")
    return f"◌{text}" if unicodedata.category(text[0]).startswith("M") else text
