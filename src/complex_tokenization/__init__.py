"""Tokenizers for every script: text becomes a graph, and one merge algorithm runs on it."""

from importlib import import_module as _import_module

try:
    _import_module("._native", __name__)
except ImportError as error:
    raise ImportError(
        f"The compiled core of complex_tokenization cannot be loaded ({error}). Build it for this Python by running "
        "`pip install .` in the project's folder, which needs a C++20 compiler."
    ) from error

from .api.first_pickles import register_old_modules as _register_old_modules
from .api.logprobs import top_logprobs
from .api.tokenizer import Tokenizer
from .api.trainers import FastBPETrainer, Trainer
from .api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from .corpus.corpus import Corpus
from .graph import FullyConnectedGraph, Node, NodesSequence, Tree, UnconnectedGraphs
from .reading.reader import Reader
from .shards.reader import Shards

_register_old_modules()

__all__ = [
    "BNETokenizer",
    "BPETokenizer",
    "BoundlessBPETokenizer",
    "Corpus",
    "FastBPETrainer",
    "FullyConnectedGraph",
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
