"""Any model as a tokenizer of transformers. Importing this registers it with AutoTokenizer."""

from .tokenizer import ComplexTokenizer

__all__ = ["ComplexTokenizer"]
