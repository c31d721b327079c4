"""The rules by which a model turns a graph into tokens. Each module is the reference for its native twin."""

from ..models import Rule
from .fewest import Fewest
from .likelihood import Likelihood
from .rank import Rank
from .replay import Replay
from .unigram import Unigram
from .wordpiece import WordPiece

__all__ = ["RULES", "Fewest", "Likelihood", "Rank", "Replay", "Unigram", "WordPiece"]

RULES: dict[str, type[Rule]] = {rule.name: rule for rule in (Replay, Rank, Fewest, Unigram, Likelihood, WordPiece)}
