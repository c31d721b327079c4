"""A model that encodes as tiktoken does: it joins any two tokens that make a third."""

from collections.abc import Mapping
from dataclasses import replace

from ...base import _native
from ...model.model import Model
from ...model.roles import Roles
from ...model.rule import IdMerge
from ...model.settings import Settings
from ...model.vocabulary import Vocabulary
from ...rules.rank import Rank
from ...text.normalizers import Normalizer
from ...text.specials import Alias
from ...text.splitters import Pretokenizer

LONGEST_TOKEN = 4096  # Finding a token's merge takes the square of its length.


def model_of_ranks(
    by_id: Mapping[int, bytes],
    special_ids: Mapping[str, int],
    pretokenizer: Pretokenizer,
    normalizer: Normalizer | None = None,
    roles: Roles | None = None,
) -> Model:
    """Of two special tokens with one id, the first is what it decodes as."""
    texts = {token_id: text for text, token_id in reversed(list(special_ids.items()))}
    every = {**by_id, **{token_id: text.encode() for token_id, text in texts.items()}}
    tokens = [every.get(token_id, b"") for token_id in range(max(every) + 1)]
    aliases = {text: Alias(token_id, True) for text, token_id in special_ids.items() if texts[token_id] != text}
    vocabulary = replace(Vocabulary.of(tokens, special_ids.values()), aliases=aliases)
    if len(vocabulary.ids) + len(vocabulary.kinds) < len(vocabulary):
        raise ValueError("it has a token twice")
    settings = Settings("utf8", pretokenizer=pretokenizer, normalizer=normalizer)
    rule = Rank(tuple(implied_merges(vocabulary)), ignore_merges=True)
    return Model(settings, vocabulary, rule, trained=True, roles=roles or Roles())


def implied_merges(vocabulary: Vocabulary) -> list[IdMerge]:
    pairs = _native.last_pairs_by_token(vocabulary.ordinary_tokens, range(len(vocabulary)), False)
    return [pair for pair in pairs if pair]
