"""Pictures of graphs, through Graphviz."""

from __future__ import annotations

import io
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..base import _native
from ..base.atomic import replacing
from ..base.errors import import_extra
from ..encoding.codec import graph_of, stages_of, unmerged_graph
from ..graph import Branch, FullyConnectedGraph, Graph, Node, NodesSequence, Tree
from ..model.model import Model
from ..scripts.protocol import has_part
from .readable import readable

FORMATS = ("svg", "png", "dot", "gif")
MOST_LEAVES = 1000
MOST_LEAVES_IN_MOTION = 200

_FRAME_MILLISECONDS = 700
_TEXT_COLOUR = "#dbeafe"
_PART_COLOUR = "#fde68a"
_BYTES_COLOUR = "#e5e7eb"
_LINE_COLOUR = "#6b7280"
_GRAPH_LOOK = {"rankdir": "LR", "compound": "true", "nodesep": "0.12", "ranksep": "0.25", "color": _LINE_COLOUR}
_LEAF_LOOK = {
    "shape": "box",
    "style": "filled,rounded",
    "penwidth": "0",
    "fontname": "Noto Sans",
    "fontsize": "16",
    "width": "0.45",
    "height": "0.45",
}
_ARROW_LOOK = {"arrowsize": "0.5", "color": _LINE_COLOUR}
_LINK_LOOKS: dict[type, dict[str, str]] = {
    NodesSequence: {},
    Tree: {},
    FullyConnectedGraph: {"dir": "none", "color": "#d97706"},
}
_INVISIBLE = {"style": "invis"}

Label = Callable[[bytes], str]


def draw(text: str, model: Model, path: Path) -> None:
    format = format_of(path)
    label = partial(readable, model=model)
    _check_size(len(text) // 20, format)  # Refuse a book before its graph is built.
    with replacing(path) as file:
        if format == "gif":
            first = unmerged_graph(text, model)
            _check_size(first.node_count(), format)
            stages = list(stages_of(first, model))
            file.write(_animation(stages, label))
        else:
            file.write(_picture(graph_of(text, model), format, label))


def in_a_notebook(graph: Graph) -> str | None:
    """Without Graphviz, or for a very large graph, the notebook prints its repr."""
    try:
        return _picture(graph, "svg").decode()
    except (ImportError, OSError, ValueError):
        return None


def format_of(path: Path) -> str:
    name = path.suffix.lower().removeprefix(".")
    if name not in FORMATS:
        extensions = ", ".join(f".{each}" for each in FORMATS)
        raise ValueError(f"{path} must end in one of {extensions}.")
    return name


def _check_size(leaves: int, format: str) -> None:
    most = MOST_LEAVES_IN_MOTION if format == "gif" else MOST_LEAVES
    if leaves > most:
        raise ValueError(f"A {format} picture shows at most {most} leaves, and this has more. Draw a shorter text.")


def _picture(graph: Graph, format: str, label: Label = readable) -> bytes:
    _check_size(graph.node_count(), format)
    graphviz = import_extra("graphviz", "draw")
    dot = _Drawer(graphviz, label).draw(graph)
    if format == "dot":
        return str(dot.source).encode()
    try:
        return bytes(dot.pipe(format, quiet=True))
    except graphviz.ExecutableNotFound:
        raise OSError(
            "Drawing needs Graphviz's `dot` program, which pip does not install. Install your system's package "
            "graphviz, or write .dot."
        ) from None
    except graphviz.CalledProcessError as error:
        raise OSError(f"Graphviz failed: {error.stderr.decode(errors='replace').strip()}") from None


def _animation(graphs: Sequence[Graph], label: Label) -> bytes:
    """Return a GIF with a frame for each graph."""
    images = import_extra("PIL.Image", "draw")
    pictures = [_picture(graph, "png", label) for graph in graphs]
    drawn = [images.open(io.BytesIO(picture)) for picture in pictures]
    width = max(image.width for image in drawn)
    height = max(image.height for image in drawn)
    frames = []
    for image in drawn:
        frame = images.new("RGB", (width, height), "white")
        left = (width - image.width) // 2
        top = (height - image.height) // 2
        frame.paste(image, (left, top))
        frames.append(frame)
    durations = [_FRAME_MILLISECONDS] * len(frames)
    durations[-1] *= 3
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


class _Drawn(NamedTuple):
    """The names that Graphviz knows a vertex by."""

    first_leaf: str
    last_leaf: str
    frame: str | None


class _Drawer:
    """A vertex is a frame around its children. Arrows join neighbours, and a root to its children."""

    def __init__(self, graphviz: Any, label: Label) -> None:
        self._graphviz = graphviz
        self._label = label
        self._numbers = count()
        self._dot = graphviz.Digraph(graph_attr=_GRAPH_LOOK, node_attr=_LEAF_LOOK, edge_attr=_ARROW_LOOK)

    def draw(self, graph: Graph) -> Any:
        if graph.node_count():
            self._add(graph, self._dot, framed=False)
        return self._dot

    def _add(self, graph: Graph, parent: Any, framed: bool = True) -> _Drawn:
        name = str(next(self._numbers))
        if isinstance(graph, Node):
            self._add_leaf(graph, name, parent)
            return _Drawn(name, name, None)
        assert isinstance(graph, Branch)
        frame = f"cluster{name}" if framed else None
        with parent.subgraph(name=frame) as inside:
            inside.attr(style="rounded,dashed" if isinstance(graph, FullyConnectedGraph) else "rounded", margin="6")
            if isinstance(graph, Tree):  # Graphviz stacks what has one rank from the bottom up.
                children = [self._add(child, inside) for child in reversed(graph.nodes)]
                children.reverse()
            else:
                children = [self._add(child, inside) for child in graph.nodes]
        look = _LINK_LOOKS.get(type(graph), _INVISIBLE)
        for tail, head in _links(graph, children):
            self._dot.edge(tail.last_leaf, head.first_leaf, ltail=tail.frame, lhead=head.frame, **look)
        return _Drawn(children[0].first_leaf, children[-1].last_leaf, frame)

    def _add_leaf(self, leaf: Node, name: str, parent: Any) -> None:
        text = self._label(leaf).replace(" ", "␣")
        if unicodedata.category(text[0]).startswith("M"):
            text = f"◌{text}"
        # Graphviz reads backslashes, angle brackets and HTML entities in a label.
        escaped = self._graphviz.escape(text.replace("&", "&amp;"))
        parent.node(name, escaped, fillcolor=_colour_of(leaf))


def _links(graph: Branch, children: list[_Drawn]) -> Iterable[tuple[_Drawn, _Drawn]]:
    if isinstance(graph, Tree):
        root, *others = children
        return [(root, child) for child in reversed(others)]
    if isinstance(graph, FullyConnectedGraph):
        return combinations(children, 2)
    return pairwise(children)


def _colour_of(leaf: Node) -> str:
    if has_part(leaf):
        return _PART_COLOUR
    return _TEXT_COLOUR if _native.is_utf8(leaf) else _BYTES_COLOUR
