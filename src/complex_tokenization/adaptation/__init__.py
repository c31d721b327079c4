"""Adapting an open model to a new language: its tokenizer, and the rows of its weights."""

from .job import adapt
from .summary import Adaptation

__all__ = ["Adaptation", "adapt"]
