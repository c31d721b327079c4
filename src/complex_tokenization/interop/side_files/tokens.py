"""The added tokens that only the side files list."""

from dataclasses import replace

from ...model.model import Model
from ...model.vocabulary import Kind
from ...text.normalizers import SPACE_MARKER
from ...text.specials import Alias
from ..token_names import token_named
from ..tokenizer_json.added_tokens import matching_of
from ..tokenizer_json.records import AddedToken
from .configuration import Configuration


def with_configured_tokens(model: Model, configuration: Configuration) -> Model:
    """As in tokenizers, a token has the id of its name in the vocabulary, or else the next."""
    vocabulary = model.vocabulary
    known = vocabulary.specials.ids
    tokens = _tokens_to_set(model, configuration)
    kinds = dict(vocabulary.kinds)
    aliases = dict(vocabulary.aliases)
    new_tokens: list[bytes] = []
    for text, token in tokens.items():
        ordinary_id = vocabulary.ids.get(token_named(text, model.settings) or b"")
        if text in aliases:
            aliases[text] = Alias(known[text], token.special or aliases[text].special)
        elif text in known:
            kinds[known[text]] = Kind.SPECIAL if token.special else kinds[known[text]]
        elif ordinary_id is not None:
            aliases[text] = Alias(ordinary_id, token.special)
        else:
            kinds[len(vocabulary) + len(new_tokens)] = Kind.SPECIAL if token.special else Kind.ADDED
            new_tokens.append(text.encode())
    vocabulary = replace(vocabulary.appended(new_tokens), kinds=kinds, aliases=aliases)
    matching = {text: matching_of(token, model.settings) for text, token in tokens.items()}
    return replace(model, vocabulary=vocabulary.with_matching(matching))


def _tokens_to_set(model: Model, configuration: Configuration) -> dict[str, AddedToken]:
    vocabulary = model.vocabulary
    tokens = {token.content: token for token in configuration.listed}
    for token in (*configuration.unlisted, *configuration.by_role.values(), *configuration.extra):
        if token.content not in vocabulary.specials.ids:
            tokens.setdefault(token.content, token)

    def is_user_defined(text: str) -> bool:
        """SentencePiece finds these in a way that no flag can say."""
        return vocabulary.matching_of(text.replace(SPACE_MARKER, " ")).user_defined

    return {text: token for text, token in tokens.items() if not is_user_defined(text)}
