"""Judging tokenizers: metrics, bits per byte, scores for each token, audits, and a report."""

from .auditing import Audit, audit
from .comparison import Evaluation, evaluate
from .ngram import NgramModel
from .scoring import score
from .transformer_lm import TransformerLM

__all__ = ["Audit", "Evaluation", "NgramModel", "TransformerLM", "audit", "evaluate", "score"]
