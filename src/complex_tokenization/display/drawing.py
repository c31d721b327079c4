"""Pictures of graphs, through Graphviz."""

from __future__ import annotations

import io
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, count, pairwise
from pathlib import Path
from typing import Any

from .. import _native
from ..base.atomic import replacing
from ..base.extras import import_extra
from ..encoding.reference import graph_of, stages_of, unmerged_graph
from ..graph import Branch, FullyConnectedGraph, Graph, Node, NodesSequence, Tree
from ..model.model import Model
from ..scripts.protocol import has_part
from .readable import readable

FORMATS = ("svg", "png", "dot", "gif")
MOST_LEAVES = 1000
MOST_LEAVES_IN_MOTION = 200

_FRAME_MILLISECONDS = 700
_TEXT, _PART, _BYTES, _LINES = "#dbeafe", "#fde68a", "#e5e7eb", "#6b7280"

Label = Callable[[bytes], str]


def draw(text: str, model: Model, path: Path) -> None:
    format, label = _format_of(path), partial(readable, model=model)
    _check_size(len(text) // 20, format)  # Refuse a book before its graph is built.
    with replacing(path) as file:
        if format == "gif":
            _check_size((first := unmerged_graph(text, model)).node_count(), format)
            file.write(_animation(list(stages_of(first, model)), label))
        else:
            file.write(_picture(graph_of(text, model), format, label))


def _in_a_notebook(graph: Graph) -> str | None:
    """Without Graphviz, or for a very large graph, the notebook prints its repr."""
    try:
        return _picture(graph, "svg").decode()
    except (ImportError, OSError, ValueError):
        return None


# Set here, so that the shapes need not know how they are drawn.
Graph._repr_svg_ = _in_a_notebook  # type: ignore[attr-defined]


def _format_of(path: Path) -> str:
    if (name := path.suffix.lower()[1:]) not in FORMATS:
        raise ValueError(f"{path} must end in one of {', '.join(f'.{each}' for each in FORMATS)}.")
    return name


def _check_size(leaves: int, format: str) -> None:
    if leaves > (most := MOST_LEAVES_IN_MOTION if format == "gif" else MOST_LEAVES):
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
    drawn = [images.open(io.BytesIO(_picture(graph, "png", label))) for graph in graphs]
    size = max(image.width for image in drawn), max(image.height for image in drawn)
    frames = [images.new("RGB", size, "white") for _ in drawn]
    for frame, image in zip(frames, drawn, strict=True):
        frame.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    durations = [_FRAME_MILLISECONDS] * (len(frames) - 1) + [3 * _FRAME_MILLISECONDS]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


class _Drawer:
    """A vertex is a frame around its children. Arrows join neighbours, and a root to its children."""

    def __init__(self, graphviz: Any, label: Label) -> None:
        self._graphviz, self._label, self._numbers = graphviz, label, count()
        self._dot = graphviz.Digraph(
            graph_attr={"rankdir": "LR", "compound": "true", "nodesep": "0.12", "ranksep": "0.25", "color": _LINES},
            node_attr={"shape": "box", "style": "filled,rounded", "penwidth": "0", "fontname": "Noto Sans"}
            | {"fontsize": "16", "width": "0.45", "height": "0.45"},
            edge_attr={"arrowsize": "0.5", "color": _LINES},
        )

    def draw(self, graph: Graph) -> Any:
        if graph.node_count():
            self._add(graph, self._dot, framed=False)
        return self._dot

    def _add(self, graph: Graph, parent: Any, framed: bool = True) -> tuple[str, str, str | None]:
        """Return the vertex's first leaf, its last leaf and its frame."""
        name = str(next(self._numbers))
        if isinstance(graph, Node):
            self._add_leaf(graph, name, parent)
            return name, name, None
        assert isinstance(graph, Branch)
        frame = f"cluster{name}" if framed else None
        with parent.subgraph(name=frame) as inside:
            inside.attr(style="rounded,dashed" if isinstance(graph, FullyConnectedGraph) else "rounded", margin="6")
            # Graphviz stacks what has one rank from the bottom up.
            step = -1 if isinstance(graph, Tree) else 1
            children = [self._add(child, inside) for child in graph.nodes[::step]][::step]
        if isinstance(graph, Tree):
            links: Any = ((children[0], child) for child in reversed(children[1:]))
        else:
            links = combinations(children, 2) if isinstance(graph, FullyConnectedGraph) else pairwise(children)
        looks = {NodesSequence: {}, Tree: {}, FullyConnectedGraph: {"dir": "none", "color": "#d97706"}}
        for (_, tail, tail_frame), (head, _, head_frame) in links:
            self._dot.edge(tail, head, ltail=tail_frame, lhead=head_frame, **looks.get(type(graph), {"style": "invis"}))
        return children[0][0], children[-1][1], frame

    def _add_leaf(self, leaf: Node, name: str, parent: Any) -> None:
        text = self._label(leaf).replace(" ", "␣")
        if unicodedata.category(text[0]).startswith("M"):
            text = f"◌{text}"
        colour = _PART if has_part(leaf) else _TEXT if _native.is_utf8(leaf) else _BYTES
        # Graphviz reads backslashes, angle brackets and HTML entities in a label.
        parent.node(name, self._graphviz.escape(text.replace("&", "&amp;")), fillcolor=colour)
