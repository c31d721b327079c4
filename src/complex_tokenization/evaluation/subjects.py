"""Our tokenizers and Hugging Face's, behind one face."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..api.tokenizer import Tokenizer, model_of
from ..base.batches import batched
from ..base.extras import import_extra
from ..display.readable import printable, readable
from ..embeddings.feature_table import Features, features, features_of_texts
from ..encoding.codec import as_arrays
from ..encoding.offsets import Places, offsets_of
from ..interop.finding import tokenizer_json_in, unreadable
from ..interop.importing import format_of
from ..interop.model_file import OUR_MODEL

if TYPE_CHECKING:
    from ..encoding.codec import Arrays

_TEXTS_PER_CALL = 1000  # Its encodings take much more memory than their ids.


class Spans(NamedTuple):
    """The tokens of some texts, and where each lies among the characters of all of them."""

    ids: NDArray[np.uint32]
    bounds: Places  # Of the texts, among the ids.
    starts: Places
    ends: Places


class OwnSubject:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.own = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self._model = model_of(tokenizer)

    def encode(self, texts: Sequence[str]) -> Arrays:
        return self.own.encode_to_numpy(texts)

    def decode(self, ids: list[int]) -> str:
        return self.own.decode(ids)

    def spans(self, texts: Sequence[str]) -> Spans:
        ids, bounds = self.encode(texts)
        starts, ends = offsets_of(texts, ids.tolist(), self._model, self._model.vocabulary.specials.added)
        return Spans(ids, bounds, starts, ends)

    def label(self, token_id: int) -> str:
        return readable(self._model.vocabulary.tokens[token_id], self._model)

    def bytes_of(self, token_id: int) -> bytes | None:
        token = self._model.vocabulary.tokens[token_id]
        return self._model.settings.scripts.text_of_token(token)

    def features(self) -> Features:
        return features(self.own)


class HuggingFaceSubject:
    """Any tokenizer.json, run by its own library, with nothing added or cut."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._source = source
        path, data = tokenizer_json_in(source)
        text = data.decode(errors="replace")
        tokenizers = import_extra("tokenizers", "huggingface")
        try:
            self._backend = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # tokenizers raises nothing more specific.
            raise unreadable(path, data, str(error)) from None
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.post_processor = None  # It would trim the offsets.
        self._backend.encode_special_tokens = True
        self.vocab_size = max(self._backend.get_vocab().values(), default=0) + 1

    @cached_property
    def own(self) -> Tokenizer | None:
        """The same tokenizer as one of ours, if it can be imported."""
        with suppress(ValueError):
            return Tokenizer.from_huggingface(self._source)
        return None

    def encode(self, texts: Sequence[str]) -> Arrays:
        batches = map(self._backend.encode_batch_fast, batched(texts, _TEXTS_PER_CALL))
        return as_arrays([each.ids for batch in batches for each in batch])

    def decode(self, ids: list[int]) -> str:
        return str(self._backend.decode(ids, skip_special_tokens=False))

    def spans(self, texts: Sequence[str]) -> Spans:
        encodings = self._backend.encode_batch(texts)
        ids, bounds = as_arrays([each.ids for each in encodings])
        pairs = chain.from_iterable(each.offsets for each in encodings)
        offsets = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
        text_starts = np.cumsum([0, *map(len, texts[:-1])])
        starts, ends = offsets.T + np.repeat(text_starts, np.diff(bounds))
        # A word marker that is not in the text gets the next character's offsets, but holds none of it.
        overlapping = np.flatnonzero(starts[1:] < ends[:-1])
        markers = [token_id for token_id in np.unique(ids[overlapping]).tolist() if not self.decode([token_id])]
        empty = overlapping[np.isin(ids[overlapping], markers)]
        ends[empty] = starts[empty]
        return Spans(ids, bounds, starts, ends)

    def label(self, token_id: int) -> str:
        if self.own:
            return OwnSubject(self.own).label(token_id)
        return printable(self._backend.id_to_token(token_id) or "")

    def bytes_of(self, token_id: int) -> bytes | None:
        return OwnSubject(self.own).bytes_of(token_id) if self.own else None

    def features(self) -> Features:
        if self.own:
            return features(self.own)
        added = self._backend.get_added_tokens_decoder()
        names = ("" if each in added else self._backend.id_to_token(each) or "" for each in range(self.vocab_size))
        return features_of_texts([name.replace("▁", " ").encode() for name in names])


Subject = OwnSubject | HuggingFaceSubject


def subject_of(model: Any) -> Subject:
    if isinstance(model, Tokenizer):
        return OwnSubject(model)
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"Each of models must be a Tokenizer, a path or a hub name, not {type(model).__name__}.")
    if format_of(model) is OUR_MODEL:
        return OwnSubject(Tokenizer.load(model))
    return HuggingFaceSubject(model)
