"""Judging tokenizers: metrics, bits per byte, scores for each token, and a report."""

from .comparison import Evaluation, evaluate
from .ngram import NgramModel
from .scoring import score
from .transformer_lm import TransformerLM

__all__ = ["Evaluation", "NgramModel", "TransformerLM", "evaluate", "score"]
