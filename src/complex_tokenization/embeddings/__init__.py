"""Composed embeddings: a token's row is its own vector plus those of its features. The ids stay as they are."""

from .composing import compose, fold
from .features import Features, features

__all__ = ["Features", "compose", "features", "fold"]
