"""From ids to bytes one at a time, and to text as soon as it is certain."""

import codecs
from functools import cached_property
from typing import SupportsIndex

from ..base import Prefix, _native
from ..models import Kind, Model

_UNKNOWN_IN_SENTENCEPIECE = " \u2047 ".encode()
# What the WordPiece decoder of tokenizers does to each token, in order.
_CLEAN_UP = {b" " + each: each for each in (b".", b"?", b"!", b",")} | {b" ' ": b"'"}
_CLEAN_UP |= {b" n't": b"n't", b" 'm": b"'m", b" do not": b" don't", b" 's": b"'s", b" 've": b"'ve", b" 're": b"'re"}


def starts_prefixed(model: Model) -> bool:
    return model.settings.prefix is not Prefix.never and not model.settings.decoder


def prefixed_after(model: Model) -> set[int]:
    """Return the ids after which text gets a space too."""
    if not starts_prefixed(model) or model.settings.prefix is Prefix.at_start:
        return set()
    vocabulary = model.vocabulary
    ids = vocabulary.specials.ids
    if model.settings.prefix is not Prefix.unless_space:
        ids = {text: token_id for text, token_id in ids.items() if not vocabulary.matching_of(text).is_late}
    # An id that merging gives too says nothing of what follows it.
    return set(ids.values()).intersection(vocabulary.kinds)


def tokens_to_decode(model: Model, skip_special_tokens: bool) -> list[bytes]:
    """Return what each id gives, unless it is the first. A token that is skipped has no bytes."""
    vocabulary = model.vocabulary
    tokens = vocabulary.tokens_to_decode(skip_special_tokens)
    decoder = model.settings.decoder or ""
    if decoder.startswith("sentencepiece") and vocabulary.unknown_id is not None:
        tokens[vocabulary.unknown_id] = _UNKNOWN_IN_SENTENCEPIECE
    if decoder.startswith("wordpiece"):
        for token_id in vocabulary.ids_of_kind(Kind.SPECIAL, Kind.ADDED):
            tokens[token_id] = tokens[token_id] and b" " + tokens[token_id]
    if decoder == "wordpiece":
        for token_id, token in enumerate(tokens):
            if b"'" in token or b" " in token[1:] or not token[1:2].isalnum():
                for old, new in _CLEAN_UP.items():
                    tokens[token_id] = tokens[token_id].replace(old, new)
    return tokens


def as_first(model: Model, token_id: int, usual: bytes) -> tuple[bytes, bool]:
    """Return what a token gives at the start under a library's decoder, and whether the next is at the start too."""
    vocabulary = model.vocabulary
    token = vocabulary.tokens[token_id]
    is_ordinary = token_id not in vocabulary.kinds
    match model.settings.decoder:
        case "metaspace":
            return token.replace(b" ", b"") if is_ordinary else token, False
        case "wordpiece" | "wordpiece_plain":
            return (token[1:] if token.startswith(b" ") else b"##" + token) if is_ordinary else token, False
        case "sentencepiece_plain":
            return usual, False
    if token_id == vocabulary.unknown_id or vocabulary.kinds.get(token_id) is Kind.FALLBACK:
        return usual, False
    return token.removeprefix(b" "), token == b" " and model.settings.decoder == "sentencepiece"


class TokenBytes:
    """Gives the bytes of one id after another, without the spaces that the normalizer put in front."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self.tokens = tokens_to_decode(model, skip_special_tokens)
        self.has_prefixes = starts_prefixed(model) or bool(model.settings.decoder)
        self.may_be_prefixed = True
        self._model = model
        self._prefixed_after = prefixed_after(model)

    def step(self, id: SupportsIndex) -> bytes:
        token_id = self._model.vocabulary.checked_id(id)
        token = self.tokens[token_id]
        if not self.has_prefixes or not token:  # A token that is skipped changes nothing.
            return token
        if self._model.settings.decoder:
            if self.may_be_prefixed:
                token, self.may_be_prefixed = as_first(self._model, token_id, token)
            return token
        is_before_prefix = token_id in self._prefixed_after
        has_prefix = self.may_be_prefixed and not is_before_prefix
        self.may_be_prefixed = is_before_prefix
        return token.removeprefix(b" ") if has_prefix else token


class StreamDecoder:
    """Gives text as soon as it is certain. The steps and the flush join to what `decode` gives."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self._bytes = TokenBytes(model, skip_special_tokens)
        self._scripts = model.settings.scripts
        self._restorer = self._scripts.restorer
        # Each stage holds back the end that the next token could still change.
        self._open_group = b""
        self._open_spelling = b""
        self._open_word = b""
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, id: int) -> str:
        return self._decode(self._bytes.step(id), final=False)

    def steps(self, ids: list[SupportsIndex]) -> str:
        """Return what a `step` for each would give, far faster."""
        if self._bytes.has_prefixes:
            return self._decode(b"".join(map(self._bytes.step, ids)), final=False)
        return self._decode(self._joiner.decode_bytes(ids, None), final=False)

    @cached_property
    def _joiner(self) -> _native.Decoder:
        return _native.Decoder(self._bytes.tokens, False, [])

    def flush(self) -> str:
        """Return what was held back, and start afresh."""
        self._bytes.may_be_prefixed = True
        return self._decode(b"", final=True)

    def _decode(self, data: bytes, final: bool) -> str:
        if self._scripts:
            data, self._open_group = self._restorer.sort_groups(self._open_group + data, final)
            data, self._open_spelling = self._restorer.unspell(self._open_spelling + data, final)
        if self._scripts.late_marks:
            data, self._open_word = self._scripts.late_marks.restore(self._open_word + data, final)
        return self._utf8.decode(data, final)
