"""Tokenizers for every script: text becomes a graph, and one merge algorithm runs on it."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

try:
    _import_module(".base._native", __name__)
except ImportError as error:
    raise ImportError(
        f"The compiled core of complex_tokenization cannot be loaded ({error}). Build it for this Python by running "
        "`pip install .` in the project's folder, which needs a C++20 compiler."
    ) from error

from .api.first_modules import register_first_modules as _register_first_modules
from .graph import FullyConnectedGraph, Node, NodesSequence, Tree, UnconnectedGraphs
from .graph import Graph as _Graph

if TYPE_CHECKING:
    from .api.logprobs import top_logprobs
    from .api.tokenizer import Tokenizer
    from .api.trainers import FastBPETrainer, Trainer
    from .api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
    from .corpus.corpus import Corpus
    from .corpus.mixture import Mixture
    from .reading.reader import Reader
    from .shards.reader import Shards

# Each is imported when it is first used, so that a program starts quickly.
_HOMES = {
    "BNETokenizer": ".api.variants",
    "BPETokenizer": ".api.variants",
    "BoundlessBPETokenizer": ".api.variants",
    "Corpus": ".corpus.corpus",
    "FastBPETrainer": ".api.trainers",
    "Mixture": ".corpus.mixture",
    "Reader": ".reading.reader",
    "Shards": ".shards.reader",
    "SuperBPETokenizer": ".api.variants",
    "Tokenizer": ".api.tokenizer",
    "Trainer": ".api.trainers",
    "top_logprobs": ".api.logprobs",
}

__all__ = [
    "BNETokenizer",
    "BPETokenizer",
    "BoundlessBPETokenizer",
    "Corpus",
    "FastBPETrainer",
    "FullyConnectedGraph",
    "Mixture",
    "Node",
    "NodesSequence",
    "Reader",
    "Shards",
    "SuperBPETokenizer",
    "Tokenizer",
    "Trainer",
    "Tree",
    "UnconnectedGraphs",
    "top_logprobs",
]


def __getattr__(name: str) -> Any:
    if name == "scripts":
        return _import_module(".scripts", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(_import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _draw_in_a_notebook(graph: _Graph) -> str | None:
    from .display.drawing import in_a_notebook

    return in_a_notebook(graph)


# Set here, so that the shapes need not know how they are drawn.
_Graph._repr_svg_ = _draw_in_a_notebook  # type: ignore[attr-defined]
_register_first_modules()
