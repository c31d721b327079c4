"""Tokens' names in our class, and the tokens that users add by name."""

from dataclasses import replace

from ..base.token_strings import fallback_name
from ..interop.named_bpe import byte_level_name, bytes_of, is_byte_level, is_found_alike
from ..model.model import Model
from ..model.vocabulary import Kind, Vocabulary
from ..text.specials import Alias, Matching

_APART = " "  # No ordinary name has a space, so this tells one from an added token that reads the same.


def names_of(vocabulary: Vocabulary) -> list[str]:
    """Use GPT-2's names, since that is what stop strings and constrained decoders can read."""

    def name_of(token_id: int, token: bytes) -> str:
        name = byte_level_name(token_id, token)
        if token in vocabulary.ids and vocabulary.fallback_ids.get(token) == token_id:
            return fallback_name(token) + _APART
        return name + _APART if vocabulary.specials.ids.get(name, token_id) != token_id else name

    return vocabulary.names(name_of)


def with_added_token(model: Model, text: str, is_special: bool, matching: Matching, may_be_a_name: bool) -> Model:
    """As in the fast backend, the name of an ordinary token keeps that token's id.

    But "é" names a byte too, and the text would no longer decode. It counts as that name only if it `may_be_a_name`.
    """
    vocabulary = model.vocabulary
    if not is_found_alike(text, matching, model.settings):
        raise ValueError(f"This tokenizer cannot add {text!r} as normalized with lstrip or rstrip. Drop one of them.")
    is_a_name = is_byte_level(text) and (text.isascii() or may_be_a_name)
    ordinary_id = vocabulary.ids.get(bytes_of(text)) if is_a_name else None
    if ordinary_id is None or text in vocabulary.specials.ids:
        vocabulary = vocabulary.with_special_tokens([text], Kind.SPECIAL if is_special else Kind.ADDED)
    else:
        vocabulary = replace(vocabulary, aliases={**vocabulary.aliases, text: Alias(ordinary_id, is_special)})
    return replace(model, vocabulary=vocabulary.with_matching({text: matching}))
