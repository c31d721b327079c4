"""Adapting an open model to a new language: its tokenizer, and the rows of its weights."""

from .further_training import train_only_new_rows
from .job import adapt
from .summary import Adaptation, Fit
from .trimming import Trimming, trim

__all__ = ["Adaptation", "Fit", "Trimming", "adapt", "train_only_new_rows", "trim"]
