"""Adapting an open model to a new language: its tokenizer, and the rows of its weights."""

from .job import adapt
from .new_rows import train_only_new_rows
from .summary import Adaptation, Fit
from .trimming import Trimming, trim

__all__ = ["Adaptation", "Fit", "Trimming", "adapt", "train_only_new_rows", "trim"]
