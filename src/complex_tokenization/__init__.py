"""Tokenizers for every script: text becomes a graph, and one merge algorithm runs on it."""

import sys as _sys
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING, Any

try:
    _import_module(".base._native", __name__)
except ImportError as error:
    raise ImportError(
        f"The compiled core of complex_tokenization cannot be loaded ({error}). Build it for this Python by running "
        "`pip install .` in the project's folder, which needs a C++20 compiler."
    ) from error

from .graph import FullyConnectedGraph, Node, NodesSequence, Tree, UnconnectedGraphs
from .graph import Graph as _Graph

if TYPE_CHECKING:
    from .api.logprobs import top_logprobs
    from .api.tokenizer import Tokenizer
    from .api.trainers import FastBPETrainer, Trainer
    from .api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, UnigramTokenizer
    from .corpus.corpus import Corpus
    from .corpus.texts import Mixture
    from .reading.reader import Reader
    from .shards.dataset import Shards

# Each is imported when it is first used, so that a program starts quickly.
_NAMES_BY_MODULE = {
    ".api.logprobs": ["top_logprobs"],
    ".api.tokenizer": ["Tokenizer"],
    ".api.trainers": ["FastBPETrainer", "Trainer"],
    ".api.variants": ["BNETokenizer", "BPETokenizer", "BoundlessBPETokenizer", "SuperBPETokenizer", "UnigramTokenizer"],
    ".corpus.corpus": ["Corpus"],
    ".corpus.texts": ["Mixture"],
    ".reading.reader": ["Reader"],
    ".shards.dataset": ["Shards"],
}

__all__ = ["BNETokenizer", "BPETokenizer", "BoundlessBPETokenizer", "SuperBPETokenizer", "UnigramTokenizer"]
__all__ += ["Corpus", "FastBPETrainer", "Mixture", "Reader", "Shards", "Tokenizer", "Trainer", "top_logprobs"]
__all__ += ["FullyConnectedGraph", "Node", "NodesSequence", "Tree", "UnconnectedGraphs"]


def __getattr__(name: str) -> Any:
    if name == "scripts":
        return _import_module(".scripts", __name__)
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(_import_module(module, __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _draw_in_a_notebook(graph: _Graph) -> str | None:
    from .display.drawing import in_a_notebook

    return in_a_notebook(graph)


# Set here, so that the shapes need not know how they are drawn.
_Graph._repr_svg_ = _draw_in_a_notebook  # type: ignore[attr-defined]


def _class_in_an_old_pickle(name: str) -> type:
    if name.removeprefix("_")[:1].isupper():  # Tools ask every module for the likes of __file__.
        from .api.first_pickles import STAND_INS

        if name in STAND_INS:
            return STAND_INS[name]
    raise AttributeError(name)


# Stored pickles name these modules, which are gone.
_GONE = ["tokenizer", "variants", "model", "settings", "recipe", "corpus.counts", "training.loop", "training.engine"]
_GONE += ["text.splitting", "scripts.hangul", "scripts.signwriting", "scripts.registered"]
for _module in (_ModuleType(f"{__name__}.{name}") for name in _GONE):
    vars(_module)["__getattr__"] = _class_in_an_old_pickle
    _sys.modules[_module.__name__] = _module
